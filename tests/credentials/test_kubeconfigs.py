"""Kubeconfig files in the forms that people really have."""

import codecs
import json
import os
import re

import pytest
import yaml

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError
from tests.credentials.machine import ALICE, BOB, STALE, b64, user_info, whoami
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
def test_a_form_of_the_file(machine, form):
    content = FORMS[form](machine.document())
    assert content != dump(machine.document())
    assert machine.same_user_as_kubectl(machine.write("config", content))["username"] == ALICE


def test_base64_may_be_wrapped_and_a_bundle_may_have_comments(machine, accounts):
    bundle = f"# Zoë's\n{Certificate('other').pem}{accounts.authority}".replace("\n", "\r\n")
    wrapped = re.sub("(.{76})", "\\1\n", b64(bundle))
    path = machine.kubeconfig(cluster={"certificate-authority-data": wrapped})
    assert machine.same_user_as_kubectl(path)["username"] == ALICE


def test_a_token_file_from_powershell(machine, accounts):
    """PowerShell writes UTF-16. kubectl cannot read such a file, so there is no comparison."""
    machine.write("token", f"{accounts.bob}\r\n".encode("utf-16"))
    with Client.from_kubeconfig(machine.kubeconfig({"tokenFile": "token"})) as client:
        assert whoami(client) == BOB


def test_a_server_under_a_path(machine, servers):
    authority = Certificate("rancher")
    gateway = servers.gateway(authority.serving(), strip="/k8s/clusters/c-1")
    cluster = {
        "server": f"https://{gateway.address}/k8s/clusters/c-1/",
        "certificate-authority-data": b64(authority.pem),
    }
    assert machine.same_user_as_kubectl(machine.kubeconfig(cluster=cluster))["username"] == ALICE
    paths = re.findall(rb"(?:GET|POST) (\S+) HTTP", b"".join(gateway.seen))
    assert {path[:21] for path in paths} == {b"/k8s/clusters/c-1/api"}


@pytest.mark.parametrize("disabled", [False, True])
def test_disable_compression(machine, servers, disabled):
    gateway = servers.gateway(Certificate("gateway").serving())
    cluster = {
        "server": f"https://{gateway.address}",
        "certificate-authority-data": None,
        "insecure-skip-tls-verify": True,
        "disable-compression": disabled,
    }
    machine.same_user_as_kubectl(machine.kubeconfig(cluster=cluster))
    sent = b"".join(gateway.seen)
    assert sent.count(b"Accept-Encoding: gzip") == (0 if disabled else sent.count(b" HTTP/1.1"))


class TestSeveralFiles:
    @pytest.fixture
    def agreed(self, machine, monkeypatch):
        def agreed(*paths, context=None):
            listed = os.pathsep.join(map(str, paths))
            monkeypatch.setenv("KUBECONFIG", listed)
            with Client.from_environment(context=context) as client:
                ours = user_info(client)
            assert ours == machine.kubectl_user_info(listed, f"--context={context or ''}")
            return ours["username"]

        return agreed

    def test_the_first_entry_of_a_name_wins_whole(self, machine, accounts, agreed):
        first = machine.save(machine.document(), "first")
        second = machine.save(machine.document({"token": accounts.bob}), "second")
        third = machine.save(machine.document({"token": accounts.admin, "as": "eve"}), "third")
        assert agreed(first, second, third) == ALICE
        assert agreed(second, first, third) == BOB

    def test_the_first_current_context_wins(self, machine, accounts, agreed):
        unset = machine.save({"current-context": ""}, "unset")
        work = machine.save(machine.document(), "work")
        play = {
            "current-context": "play",
            "users": [{"name": "bob", "user": {"token": accounts.bob}}],
            "contexts": [{"name": "play", "context": {"cluster": "lab", "user": "bob"}}],
        }
        play = machine.save(play, "play")
        assert agreed(unset, work, play) == ALICE
        assert agreed(play, work) == BOB
        assert agreed(work, play, context="play") == BOB

    def test_empty_missing_and_null_are_skipped(self, machine, agreed):
        nulls = machine.save(
            dict.fromkeys(["clusters", "users", "contexts", "preferences"]), "nulls"
        )
        blanks = machine.write("empty", ""), machine.write("comment", "# nothing yet\n")
        path = machine.kubeconfig()
        assert agreed("", machine.folder / "missing", *blanks, nulls, path, path, "") == ALICE

    def test_a_path_starts_from_the_file_that_holds_it(
        self, machine, accounts, agreed, monkeypatch
    ):
        document = machine.document(
            {"client-certificate": "../keys/crt", "client-key": "key"},
            {"certificate-authority": "ca.crt", "certificate-authority-data": None},
        )
        machine.save({"users": document.pop("users")}, "my keys/config")
        machine.save(document, "cluster/config")
        machine.write("cluster/ca.crt", accounts.authority)
        machine.write("keys/crt", accounts.carol)
        machine.write("my keys/key", accounts.carol_key)
        monkeypatch.chdir(machine.folder)
        assert agreed("cluster/config", "my keys/config") == "carol"

    def test_the_default_is_in_the_home_folder(self, machine, agreed):
        machine.save(machine.document(), "home/.kube/config")
        assert agreed() == ALICE

    def test_a_broken_entry_that_is_not_in_use_does_no_harm(self, machine, agreed):
        old = {"users": [{"name": "old", "user": {"client-key": "gone", "colour": "red"}}]}
        assert agreed(machine.save(old, "old"), machine.kubeconfig()) == ALICE

    def test_a_broken_file_is_not_skipped(self, machine, monkeypatch):
        listed = f"{machine.kubeconfig()}{os.pathsep}{machine.write('broken', 'users: [')}"
        monkeypatch.setenv("KUBECONFIG", listed)
        with machine.raises(ConfigError, "broken is not valid YAML"):
            Client.from_environment()
        assert "error loading config file" in machine.kubectl(listed, "config", "view").stderr

    def test_no_file_at_all(self, machine, monkeypatch):
        machine.save(machine.document(), "home/.kube/config")
        # This file must not be used as a fallback: it may point at production.
        monkeypatch.setenv("KUBECONFIG", str(machine.folder / "typo"))
        with machine.raises(ConfigError, "no kubeconfig at .*typo, and this is not a pod"):
            Client.from_environment()

    @pytest.mark.parametrize("encode", [dump, json.dumps, lambda document: b64(dump(document))])
    def test_content_in_place_of_a_path(self, machine, monkeypatch, encode):
        monkeypatch.setenv("KUBECONFIG", encode(machine.document()))
        with machine.raises(ConfigError, "must name a file"):
            Client.from_environment()


def test_a_flags_path_overrides_the_environment_unless_it_is_none(machine, accounts, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(machine.kubeconfig()))
    bobs = machine.save(machine.document({"token": accounts.bob}), "bobs")
    for path, user in ((None, ALICE), (bobs, BOB)):
        with Client.from_environment(kubeconfig=path) as client:
            assert whoami(client) == user
    with pytest.raises(ConfigError):  # an unset shell variable gives an empty path
        Client.from_environment(kubeconfig="")


def test_paths_survive_a_change_of_directory(machine, accounts, monkeypatch):
    machine.write("token", STALE)
    machine.kubeconfig({"tokenFile": "token"})
    monkeypatch.chdir(machine.folder)
    with Client.from_kubeconfig("config") as client:
        monkeypatch.chdir(machine.folder.parent)
        machine.write("token", accounts.bob)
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
def test_what_cannot_be_honoured_is_an_error_at_once(machine, old, new, problem):
    path = machine.write("config", dump(machine.document()).replace(old, new))
    with machine.raises(ConfigError, problem) as caught:
        Client.from_kubeconfig(path)
    assert str(path) in str(caught.value)


def test_files_that_are_no_kubeconfig(machine):
    text = dump(machine.document())
    for path, problem in [
        (machine.folder / "missing", "cannot read the kubeconfig .*missing: No such file"),
        (machine.folder, "Is a directory"),
        (machine.write("empty", ""), "no current-context"),
        (machine.write("encoded", b64(text)), "still base64"),
        (machine.write("latin", f"{text}# Zoë".encode("latin-1")), "save it as UTF-8"),
    ]:
        with machine.raises(ConfigError, problem):
            Client.from_kubeconfig(path)
