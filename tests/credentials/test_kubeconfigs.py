"""Kubeconfigs as people really have them."""

import codecs
import json
import os
import re

import pytest
import yaml

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError
from tests.credentials.desk import ALICE, BOB, STALE, b64, user_info, whoami
from tests.credentials.pki import Certificate


def dump(document):
    return yaml.safe_dump(document, sort_keys=False)


def crlf(document):
    return dump(document).replace("\n", "\r\n")


FORMS = {
    "CRLF": crlf,
    "byte-order mark": lambda document: crlf(document).encode("utf-8-sig"),
    "UTF-16 from PowerShell": lambda d: codecs.BOM_UTF16_LE + crlf(d).encode("utf-16-le"),
    "big-endian UTF-16": lambda d: codecs.BOM_UTF16_BE + dump(d).encode("utf-16-be"),
    "JSON with tabs": lambda document: json.dumps(document, indent="\t"),
    "comments and markers": lambda document: f"# Zoë's\n---\n{dump(document)}...\n",
    "a second document": lambda document: f"{dump(document)}---\ncurrent-context: other\n",
    "no kind": lambda document: dump(document).replace("apiVersion: v1\nkind: Config\n", ""),
    "a date as a name": lambda document: dump(document).replace(": work", ": 2024-01-31"),
    "a time as a name": lambda document: dump(document).replace(": work", ": 12:30"),
    "trailing slash": lambda document: re.sub(r"(server: \S+)", r"\1/", dump(document)),
    "empty fields": lambda document: dump(document).replace(
        "  user:\n", "  user:\n    exec: null\n    tokenFile: ''\n    client-key-data: ''\n"
    ),
    "extensions": lambda document: (
        dump(document).replace(
            "  cluster:\n", "  cluster:\n    extensions: [{name: minikube, extension: {a: 1}}]\n"
        )
        + "preferences: {colors: true}\nextensions: []\n"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_of_the_file(desk, form):
    content = FORMS[form](desk.document())
    assert content != dump(desk.document())
    assert desk.agreed(desk.write("config", content))["username"] == ALICE


def test_base64_may_be_wrapped_and_a_bundle_may_have_comments(desk, accounts):
    bundle = f"# Zoë's\n{Certificate('other').pem}{accounts.authority}".replace("\n", "\r\n")
    wrapped = re.sub("(.{76})", "\\1\n", b64(bundle))
    path = desk.kubeconfig(cluster={"certificate-authority-data": wrapped})
    assert desk.agreed(path)["username"] == ALICE


def test_a_token_file_from_powershell(desk, accounts):
    """kubectl cannot read this one."""
    desk.write("token", f"{accounts.bob}\r\n".encode("utf-16"))
    with Client.from_kubeconfig(desk.kubeconfig({"tokenFile": "token"})) as client:
        assert whoami(client) == BOB


def test_a_server_under_a_path(desk, servers):
    authority = Certificate("rancher")
    front = servers.front(authority.serving(), strip="/k8s/clusters/c-1")
    cluster = {
        "server": f"https://{front.address}/k8s/clusters/c-1/",
        "certificate-authority-data": b64(authority.pem),
    }
    assert desk.agreed(desk.kubeconfig(cluster=cluster))["username"] == ALICE
    paths = re.findall(rb"(?:GET|POST) (\S+) HTTP", b"".join(front.seen))
    assert {path[:21] for path in paths} == {b"/k8s/clusters/c-1/api"}


@pytest.mark.parametrize("disabled", [False, True])
def test_disable_compression(desk, servers, disabled):
    front = servers.front(Certificate("front").serving())
    cluster = {
        "server": f"https://{front.address}",
        "certificate-authority-data": None,
        "insecure-skip-tls-verify": True,
        "disable-compression": disabled,
    }
    desk.agreed(desk.kubeconfig(cluster=cluster))
    sent = b"".join(front.seen)
    assert sent.count(b"Accept-Encoding: gzip") == (0 if disabled else sent.count(b" HTTP/1.1"))


class TestSeveralFiles:
    @pytest.fixture
    def agreed(self, desk, monkeypatch):
        def agreed(*paths, context=None):
            listed = os.pathsep.join(map(str, paths))
            monkeypatch.setenv("KUBECONFIG", listed)
            with Client.from_environment(context=context) as client:
                ours = user_info(client)
            assert ours == desk.kubectl_user_info(listed, f"--context={context or ''}")
            return ours["username"]

        return agreed

    def test_the_first_entry_of_a_name_wins_whole(self, desk, accounts, agreed):
        first = desk.save(desk.document(), "first")
        second = desk.save(desk.document({"token": accounts.bob}), "second")
        third = desk.save(desk.document({"token": accounts.admin, "as": "eve"}), "third")
        assert agreed(first, second, third) == ALICE
        assert agreed(second, first, third) == BOB

    def test_the_first_current_context_wins(self, desk, accounts, agreed):
        unset = desk.save({"current-context": ""}, "unset")
        work = desk.save(desk.document(), "work")
        play = {
            "current-context": "play",
            "users": [{"name": "bob", "user": {"token": accounts.bob}}],
            "contexts": [{"name": "play", "context": {"cluster": "lab", "user": "bob"}}],
        }
        play = desk.save(play, "play")
        assert agreed(unset, work, play) == ALICE
        assert agreed(play, work) == BOB
        assert agreed(work, play, context="play") == BOB

    def test_empty_missing_and_null_are_skipped(self, desk, agreed):
        nulls = desk.save(dict.fromkeys(["clusters", "users", "contexts", "preferences"]), "nulls")
        blanks = desk.write("empty", ""), desk.write("comment", "# nothing yet\n")
        path = desk.kubeconfig()
        assert agreed("", desk.folder / "missing", *blanks, nulls, path, path, "") == ALICE

    def test_a_path_starts_from_the_file_that_holds_it(self, desk, accounts, agreed, monkeypatch):
        document = desk.document(
            {"client-certificate": "../keys/crt", "client-key": "key"},
            {"certificate-authority": "ca.crt", "certificate-authority-data": None},
        )
        desk.save({"users": document.pop("users")}, "my keys/config")
        desk.save(document, "cluster/config")
        desk.write("cluster/ca.crt", accounts.authority)
        desk.write("keys/crt", accounts.carol)
        desk.write("my keys/key", accounts.carol_key)
        monkeypatch.chdir(desk.folder)
        assert agreed("cluster/config", "my keys/config") == "carol"

    def test_the_default_is_in_the_home_folder(self, desk, agreed):
        desk.save(desk.document(), "home/.kube/config")
        assert agreed() == ALICE

    def test_a_broken_entry_that_is_not_in_use_does_no_harm(self, desk, agreed):
        old = {"users": [{"name": "old", "user": {"client-key": "gone", "colour": "red"}}]}
        assert agreed(desk.save(old, "old"), desk.kubeconfig()) == ALICE

    def test_a_broken_file_is_not_skipped(self, desk, monkeypatch):
        listed = f"{desk.kubeconfig()}{os.pathsep}{desk.write('broken', 'users: [')}"
        monkeypatch.setenv("KUBECONFIG", listed)
        with desk.raises(ConfigError, "broken is not valid YAML"):
            Client.from_environment()
        assert "error loading config file" in desk.kubectl(listed, "config", "view").stderr

    def test_no_file_at_all(self, desk, monkeypatch):
        desk.save(desk.document(), "home/.kube/config")  # not a fallback: it may be production
        monkeypatch.setenv("KUBECONFIG", str(desk.folder / "typo"))
        with desk.raises(ConfigError, "no kubeconfig at .*typo, and this is not a pod"):
            Client.from_environment()

    @pytest.mark.parametrize("encode", [dump, json.dumps, lambda document: b64(dump(document))])
    def test_content_in_place_of_a_path(self, desk, monkeypatch, encode):
        monkeypatch.setenv("KUBECONFIG", encode(desk.document()))
        with desk.raises(ConfigError, "must name a file"):
            Client.from_environment()


def test_a_flags_path_overrides_the_environment_unless_it_is_none(desk, accounts, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(desk.kubeconfig()))
    bobs = desk.save(desk.document({"token": accounts.bob}), "bobs")
    for path, user in ((None, ALICE), (bobs, BOB)):
        with Client.from_environment(kubeconfig=path) as client:
            assert whoami(client) == user
    with pytest.raises(ConfigError):  # as from an unset shell variable
        Client.from_environment(kubeconfig="")


def test_paths_survive_a_change_of_directory(desk, accounts, monkeypatch):
    desk.write("token", STALE)
    desk.kubeconfig({"tokenFile": "token"})
    monkeypatch.chdir(desk.folder)
    with Client.from_kubeconfig("config") as client:
        monkeypatch.chdir(desk.folder.parent)
        desk.write("token", accounts.bob)
        assert whoami(client) == BOB


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("    token:", "    token-file: t\n    token:", "user 'me' in .*did you mean 'tokenFile'"),
        ("    server:", "    tls-servername: x\n    server:", "did you mean 'tls-server-name'"),
        ("    user: me", "    user: me\n  namespace: x", "unknown field 'namespace'.*indentation"),
        ("    user: me", "    user: me\n    namespace: 7", "namespace: must be text"),
        ("    token: ", "    token:", "space missing after a colon"),
        ("    token: ", "\ttoken: ", r"line \d+, column 1: .*not tabs"),
        ("    token: ", '    token: "', r"not valid YAML: line \d+"),
        ("    token: ", "    token: *", r"not valid YAML: line \d+"),
        ("current-context: work", "", r"no current-context .*\(contexts: 'work'\)"),
        ("current-context: work", "current-context: wrok", "no context 'wrok'.*contexts: 'work'"),
        ("    user: me", "    user: you", "no user 'you'.*users: 'me'"),
        ("    cluster: lab", "    cluster: lob", "no cluster 'lob'"),
        ("users:\n", "users:\n- {name: me, user: {}}\n", "two users named 'me'"),
        ("kind: Config", "kind: Secret", "is not a kubeconfig"),
        ("server: https://", "server: ftp://", "must be one of https, http"),
        ("server: https://", f"server: https://me:{STALE}@", "holds a user name"),
        ("    server:", "    insecure-skip-tls-verify: true\n    server:", "not both"),
        ("    server:", "    certificate-authority: ca.crt\n    server:", "not both"),
        ("    server:", "    proxy-url: socks4://127.0.0.1\n    server:", "scheme of proxy-url"),
    ],
)
def test_what_cannot_be_honoured_is_an_error_at_once(desk, old, new, problem):
    path = desk.write("config", dump(desk.document()).replace(old, new))
    with desk.raises(ConfigError, problem) as caught:
        Client.from_kubeconfig(path)
    assert str(path) in str(caught.value)


def test_files_that_are_no_kubeconfig(desk):
    text = dump(desk.document())
    for path, problem in [
        (desk.folder / "missing", "cannot read the kubeconfig .*missing: No such file"),
        (desk.folder, "Is a directory"),
        (desk.write("empty", ""), "no current-context"),
        (desk.write("encoded", b64(text)), "still base64"),
        (desk.write("latin", f"{text}# Zoë".encode("latin-1")), "save it as UTF-8"),
    ]:
        with desk.raises(ConfigError, problem):
            Client.from_kubeconfig(path)
