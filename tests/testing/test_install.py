"""Finding and downloading the programs, from a conda channel and a release index on loopback."""

import hashlib
import http.server
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
from contextlib import ExitStack

import pytest
import yaml
from rattler import Subdir

from pyclientgo.testing import ControlPlane, ControlPlaneError
from pyclientgo.testing._binaries import locate
from pyclientgo.testing._envtest import platform_name

PROGRAMS = ("etcd", "kube-apiserver", "kubectl")


def program(version):
    return f"#!/bin/sh\necho Kubernetes v{version}\n".encode()


def archive(files, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def folder_of_programs(folder, version):
    folder.mkdir()
    for name in PROGRAMS:
        (folder / name).write_bytes(program(version))
        (folder / name).chmod(0o755)
    return folder


def version_in(binaries):
    return binaries.find("kube-apiserver").read_text().split(" v")[-1].strip()


class Mirror(http.server.ThreadingHTTPServer):
    daemon_threads = False

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.fetched.append(self.path)
            self.wfile.write(self.do_HEAD())

        def do_HEAD(self):
            body = self.server.files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def log_message(self, *args):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.fetched, self.releases = {}, [], {}
        self.files["/conda/noarch/repodata.json"] = b'{"packages": {}}'

    def add_release(self, version, *, platform=None, files=None):
        name = f"envtest-v{version}-{platform or platform_name()}.tar.gz"
        usual = {f"controller-tools/envtest/{p}": program(version) for p in PROGRAMS}
        self.files[f"/{name}"] = content = archive(files or usual)
        build = {"hash": hashlib.sha512(content).hexdigest(), "selfLink": f"{self.url}/{name}"}
        self.releases.setdefault(f"v{version}", {})[name] = build
        self.files["/index.yaml"] = yaml.safe_dump({"releases": self.releases}).encode()
        return f"/{name}"

    def add_conda_packages(self, version):
        subdir, records = str(Subdir.current()), {}
        for name, number, binary in [
            ("etcd", "3.4.16", "etcd"),
            ("kubernetes-server", version, "kube-apiserver"),
            ("kubernetes-client", version, "kubectl"),
        ]:
            record = {"name": name, "version": number, "build": "0", "build_number": 0}
            record |= {"depends": [], "subdir": subdir}
            paths = {"paths_version": 1, "paths": [{"_path": f"bin/{binary}"}]}
            paths["paths"][0]["path_type"] = "hardlink"
            files = {
                "info/index.json": json.dumps(record).encode(),
                "info/paths.json": json.dumps(paths).encode(),
                f"bin/{binary}": program(number),
            }
            file = f"{name}-{number}-0.tar.bz2"
            self.files[f"/conda/{subdir}/{file}"] = content = archive(files, "bz2")
            digest = hashlib.sha256(content).hexdigest()
            records[file] = record | {"size": len(content), "sha256": digest}
        self.files[f"/conda/{subdir}/repodata.json"] = json.dumps({"packages": records}).encode()


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    with Mirror() as mirror:
        thread = threading.Thread(target=mirror.serve_forever, args=[0.01])
        thread.start()
        monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
        monkeypatch.delenv("PYCLIENTGO_KUBERNETES_VERSION", raising=False)
        monkeypatch.setenv("PATH", str(tmp_path / "path"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("PYCLIENTGO_CONDA_CHANNEL", f"{mirror.url}/conda")
        monkeypatch.setenv("PYCLIENTGO_ENVTEST_INDEX", f"{mirror.url}/index.yaml")
        yield mirror
        mirror.shutdown()
        thread.join()


@pytest.fixture
def cached(tmp_path):
    return lambda: [p for p in (tmp_path / "cache").glob("*/*") if p.suffix != ".lock"]


def test_assets_come_before_path_and_path_before_a_download(tmp_path, monkeypatch, mirror):
    folder_of_programs(tmp_path / "path", "1.31.0")
    assert version_in(locate(None)) == version_in(locate("1.31")) == "1.31.0"
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(folder_of_programs(tmp_path / "kit", "1.30.2")))
    assert version_in(locate(None)) == "1.30.2"
    assert locate(None).find("kubectl") == tmp_path / "kit" / "kubectl"
    assert mirror.fetched == []


def test_assets_that_cannot_serve_are_an_error_and_not_skipped(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "kit"))
    with pytest.raises(ControlPlaneError, match=r"KUBEBUILDER_ASSETS .* has no kube-apiserver"):
        locate(None)
    folder_of_programs(tmp_path / "kit", "1.30.12")
    with pytest.raises(ControlPlaneError, match="holds another version"):
        locate("1.30.1")
    with pytest.raises(ControlPlaneError, match="kube-controller-manager is neither in"):
        locate("1.30").find("kube-controller-manager")


@pytest.mark.parametrize("version", ["1.28", "latest", "", "1.30/../x", "1.30.*", "2.0"])
def test_a_version_that_cannot_be_had_is_refused(version):
    with pytest.raises(ValueError, match=r"version must be 1\.29 or later"):
        ControlPlane(version=version)


def test_a_bad_version_in_the_environment_names_the_variable(monkeypatch):
    monkeypatch.setenv("PYCLIENTGO_KUBERNETES_VERSION", "newest")
    with pytest.raises(ValueError, match="PYCLIENTGO_KUBERNETES_VERSION"):
        ControlPlane()


def test_conda_packages_are_installed_once_with_progress(tmp_path, mirror, capfd):
    folder_of_programs(tmp_path / "path", "1.31.0")  # the wrong version, so it is skipped
    mirror.add_conda_packages("1.32.3")
    assert version_in(locate("1.32")) == "1.32.3"
    assert "Kubernetes 1.32 [####################] 100%" in capfd.readouterr().err
    mirror.fetched.clear()
    assert os.access(locate("1.32").find("kubectl"), os.X_OK)
    assert (mirror.fetched, capfd.readouterr().err) == ([], "")


def test_an_unreachable_channel_says_what_to_do_offline(mirror, cached):
    mirror.files.clear()
    with pytest.raises(ControlPlaneError, match=r"(?s)cannot install .*KUBEBUILDER_ASSETS"):
        locate(None)
    assert cached() == []


def test_without_a_conda_build_the_newest_envtest_release_is_installed(mirror, capfd):
    for version in ("1.34.2", "1.34.10", "1.34.11-alpha.1", "1.35.0"):
        mirror.add_release(version)
    mirror.add_release("1.34.12", platform="plan9-mips")
    binaries = locate(None)
    assert version_in(binaries) == "1.34.10"
    assert all(binaries.find(name).parent == binaries.folder for name in PROGRAMS)
    assert "100%" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("system", "machine", "name"),
    [
        ("Darwin", "arm64", "darwin-arm64"),
        ("Darwin", "x86_64", "darwin-amd64"),
        ("Linux", "aarch64", "linux-arm64"),
    ],
)
def test_platforms_have_the_names_of_the_release_index(monkeypatch, system, machine, name):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)
    assert platform_name() == name


def test_a_wrong_checksum_installs_nothing_and_the_next_run_tries_again(mirror, cached):
    path = mirror.add_release("1.34.0")
    good, mirror.files[path] = mirror.files[path], archive({"kube-apiserver": b"other"})
    with pytest.raises(ControlPlaneError, match="fails its checksum"):
        locate(None)
    assert cached() == []
    mirror.files[path] = good
    assert version_in(locate(None)) == "1.34.0"


def test_an_archive_cannot_choose_where_its_files_go(mirror, tmp_path):
    files = {"../../../etcd": b"1", f"{tmp_path}/kube-apiserver": b"2", "../extra": b"3"}
    mirror.add_release("1.34.0", files=files)
    folder = locate(None).folder
    written = {p for p in tmp_path.rglob("*") if p.is_file() and p.suffix != ".lock"}
    assert written == {folder / "etcd", folder / "kube-apiserver"}


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (b"releases: {}", f"has Kubernetes 1.34 for {platform_name()}"),
        (b"<html>Please sign in</html>", "is not an index of envtest releases"),
        (b"", r"cannot install from .*index.yaml: HTTP Error 404"),
    ],
)
def test_a_useless_index_is_named(mirror, index, message):
    mirror.files["/index.yaml"] = index
    with pytest.raises(ControlPlaneError, match=message):
        locate(None)


def test_runs_that_start_at_once_download_once(mirror):
    path = mirror.add_release("1.34.0")
    source = "from pyclientgo.testing._binaries import locate; print(locate(None).find('etcd'))"
    with ExitStack() as stack:
        command = [sys.executable, "-c", source]
        runs = [
            stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)) for _ in range(3)
        ]
        found = {run.communicate()[0] for run in runs}
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert len(found) == 1
    assert mirror.fetched.count(path) == 1
