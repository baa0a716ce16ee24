"""Runs a real etcd and kube-apiserver on loopback."""

import base64
import os
import secrets
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from pyclientgo import _yaml
from pyclientgo.testing import _binaries, _crds
from pyclientgo.testing._admin import Admin
from pyclientgo.testing._errors import ControlPlaneError
from pyclientgo.testing._sandbox import Sandbox

if TYPE_CHECKING:
    from pyclientgo.client import Client
    from pyclientgo.controller import Manager

_SERVER_NAMES = ("localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc")


class ControlPlane:
    """A private, empty cluster with no nodes. Objects are validated and stored, but no Pod runs.

    The programs are looked for in `KUBEBUILDER_ASSETS`, then on `PATH`. If they are not found, they
    are downloaded once into the user's cache. `stop` ends the processes and deletes their files. If
    this process dies first, even from SIGKILL, a small watchdog process cleans up.

    - `crds`: files, folders or dicts that are passed to `install_crds` at the start.
    - `controllers`: the controllers of kube-controller-manager to run, such as `garbagecollector`.
      By default none runs.
    - `version`: the Kubernetes version, such as `"1.30"`. The default is the environment variable
      `PYCLIENTGO_KUBERNETES_VERSION`. Without that, any version that is found is used, or 1.34 is
      downloaded.
    - `etcd`: the path of a different etcd program. The default is the variable `PYCLIENTGO_ETCD`.
    - `apiserver_args`: extra flags for kube-apiserver, which are placed after the standard ones.
    - `timeout`: how many seconds each program, or CRD, may take to become ready.
    """

    def __init__(
        self,
        *,
        crds: _crds.CrdInput | Iterable[_crds.CrdInput] = (),
        controllers: Iterable[str] = (),
        version: str | None = None,
        etcd: str | os.PathLike[str] | None = None,
        apiserver_args: Iterable[str] = (),
        timeout: float = 120,
    ) -> None:
        _require_list(controllers=controllers, apiserver_args=apiserver_args)
        if not timeout > 0:
            raise ValueError(f"timeout must be positive, but is {timeout}")
        self._crds = _crds.read([crds] if isinstance(crds, str | os.PathLike | Mapping) else crds)
        self._controllers = tuple(controllers)
        self._wanted_version = _binaries.choose_version(version)
        self._etcd = etcd or os.environ.get("PYCLIENTGO_ETCD")
        self._apiserver_args = tuple(apiserver_args)
        self._timeout = timeout
        self._sandbox: Sandbox | None = None
        self._apiserver: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start the cluster, and block until it is ready.

        On failure, this cleans up and raises `ControlPlaneError`.
        """
        if self._sandbox is not None:
            raise ControlPlaneError("the control plane is already running")
        from pyclientgo.testing import _pki  # needs the `testing` extra

        self._binaries = _binaries.locate(self._wanted_version, need_etcd=not self._etcd)
        self._sandbox = sandbox = Sandbox()
        try:
            self._authority = _pki.Authority()
            self._token = secrets.token_urlsafe(24)
            self._port = sandbox.port()
            self._admin = Admin(self._port, self._authority.certificate, self._token)
            self._kubeconfig = self.kubeconfig_for()
            self._configure(self._start_etcd(), _pki.signing_key())
            self._start_apiserver()
            self.install_crds(*self._crds)
            if self._controllers:
                self._start_controller_manager(self._controllers, ())
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """End every process and delete all data. Does nothing if the cluster is not running."""
        sandbox, self._sandbox, self._apiserver = self._sandbox, None, None
        if sandbox is not None:
            sandbox.close()

    def restart(self) -> None:
        """Kill kube-apiserver, and block until a new one is ready with the same URL and data."""
        with self.outage():
            pass

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Kill kube-apiserver, and start it again at the end of the `with` block."""
        sandbox = self._require_running()
        if self._apiserver is None:
            raise ControlPlaneError("kube-apiserver is already down")
        sandbox.end(self._apiserver)
        self._apiserver = None
        try:
            yield
        finally:
            if self._sandbox is sandbox:
                self._start_apiserver()

    @property
    def server(self) -> str:
        """The API server's URL."""
        self._require_running()
        return f"https://127.0.0.1:{self._port}"

    @property
    def kubeconfig(self) -> Path:
        """The path of an administrator's kubeconfig. The servers' logs are in the same folder."""
        self._require_running()
        return self._kubeconfig

    @property
    def version(self) -> tuple[int, int, int]:
        """The API server's version, such as `(1, 34, 3)`."""
        self._require_running()
        text = self._admin.call("GET", "/version")["gitVersion"]
        major, minor, patch = text.lstrip("v").replace("+", "-").split("-")[0].split(".")
        return int(major), int(minor), int(patch)

    def client(self, *, namespace: str | None = None, **options: Any) -> "Client":
        """Return a new administrator's client, which the caller must close.

        `namespace` becomes its default namespace, and `options` are passed to `Client`.
        """
        from pyclientgo.client import Client

        path = self.kubeconfig if namespace is None else self.kubeconfig_for(namespace=namespace)
        return Client.from_kubeconfig(path, **options)

    def kubeconfig_for(
        self,
        service_account: str | None = None,
        *,
        user: str | None = None,
        groups: Iterable[str] = (),
        namespace: str | None = None,
    ) -> Path:
        """Write a kubeconfig for another identity or default namespace, and return its path.

        `service_account` is a `"namespace/name"`. The account is created if it is missing, and the
        kubeconfig gets a token for it. With `user` and `groups`, the kubeconfig gets a client
        certificate. Either identity has only the rights that RBAC grants it. If you give neither,
        the identity is the administrator.
        """
        sandbox = self._require_running()
        _require_list(groups=groups)
        groups = tuple(groups)
        if service_account is not None and user is not None:
            raise ValueError("give either service_account or user, not both")
        if groups and user is None:
            raise ValueError("groups need a user")
        if service_account is not None:
            home, _, name = service_account.partition("/")
            if not home or not name or "/" in name:
                raise ValueError(f"service_account must be 'namespace/name': {service_account!r}")
            namespace = namespace or home
            credentials = {"token": self._token_of(home, name)}
        elif user is not None:
            pair = self._authority.client(user, groups)
            credentials = {
                "client-certificate-data": _base64(pair.certificate),
                "client-key-data": _base64(pair.key),
            }
        else:
            credentials = {"token": self._token}
        authority = _base64(self._authority.certificate)
        cluster = {"server": self.server, "certificate-authority-data": authority}
        context = {"cluster": "local", "user": "local", "namespace": namespace or "default"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": credentials}],
            "contexts": [{"name": "local", "context": context}],
        }
        return sandbox.write("kubeconfig", _yaml.dump(config).encode())

    def install_crds(self, *sources: _crds.CrdInput) -> None:
        """Apply the CRDs in YAML or JSON files, folders or dicts. Blocks until they are served."""
        self._require_running()
        _crds.install(self._admin, _crds.read(sources), self._timeout)

    def running(
        self, operator: "Manager | Callable[[Manager], object]", /, **options: Any
    ) -> "AbstractContextManager[Manager]":
        """Install an operator's CRDs and webhooks, and run the operator during a `with` block.

        The block begins once the manager is ready. Leaving the block stops the manager and removes
        the webhooks. If the manager failed, its exception is raised then. The CRDs and their
        objects stay.

        If `operator` is a `Manager`, it runs with its own client. If it is a `setup` function, it
        is called with a new `Manager`, made with `options`. That manager has only the rights that
        its generated manifests would grant. If RBAC refuses any of its requests, the block raises
        `ControlPlaneError`, which lists the `permit` calls to add.
        """
        from pyclientgo.testing._running import running

        self._require_running()
        return running(self, operator, options, self._timeout)

    def program(self, name: str) -> Path:
        """Return the path of a program that came with this API server, such as `kubectl`."""
        self._require_running()
        return self._binaries.find(name)

    def kubectl(self, *args: str | os.PathLike[str], input: str = "") -> str:
        """Run the kubectl that came with the server, as administrator, and return its output.

        Raises `ControlPlaneError` if kubectl fails.
        """
        environment = {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self._require_running().folder / "kubectl-cache"),
            "KUBERC": "off",
        }
        try:
            result = subprocess.run(
                [self.program("kubectl"), *args],
                input=input,
                capture_output=True,
                encoding="utf-8",
                env=os.environ | environment,
                timeout=self._timeout,
            )
        except subprocess.TimeoutExpired:
            # Hide the cause: it shows the arguments, which may contain a secret.
            raise ControlPlaneError(f"kubectl took over {self._timeout:g} s") from None
        if result.returncode:
            raise ControlPlaneError(f"kubectl failed: {result.stderr.strip()}")
        return result.stdout

    @contextmanager
    def controller_manager(
        self, *controllers: str, args: Iterable[str] = ()
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Run kube-controller-manager, with only these controllers, during a `with` block."""
        _require_list(args=args)
        if not controllers:
            raise ValueError("name at least one controller, such as 'garbagecollector'")
        sandbox = self._require_running()
        process = self._start_controller_manager(controllers, args)
        try:
            yield process
        finally:
            sandbox.end(process)

    def _require_running(self) -> Sandbox:
        if self._sandbox is None:
            raise ControlPlaneError("the control plane is not running: use `with`, or start()")
        return self._sandbox

    def _token_of(self, namespace: str, name: str) -> str:
        accounts = f"/api/v1/namespaces/{quote(namespace, safe='')}/serviceaccounts"
        self._admin.call("POST", accounts, {"metadata": {"name": name}}, tolerate=409)
        request = {"spec": {"expirationSeconds": 24 * 3600}}
        answer = self._admin.call("POST", f"{accounts}/{quote(name, safe='')}/token", request)
        return str(answer["status"]["token"])

    def _start_etcd(self) -> str:
        sandbox = self._require_running()
        port = sandbox.port()
        url, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{sandbox.port()}"
        command: list[str | Path] = [
            Path(self._etcd) if self._etcd else self._binaries.find("etcd"),
            f"--data-dir={sandbox.folder / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            # Even a single etcd member waits for one election timeout before it becomes leader.
            "--heartbeat-interval=20",
            "--election-timeout=200",
        ]
        sandbox.launch(command, ready=lambda: Admin(port).answers("/health"), timeout=self._timeout)
        return url

    def _configure(self, etcd: str, signing_key: bytes) -> None:
        sandbox = self._require_running()
        serving = self._authority.serving(*_SERVER_NAMES)
        self._authority_file = sandbox.write("ca.crt", self._authority.certificate)
        self._signing_key = sandbox.write("service-accounts.key", signing_key)
        tokens = sandbox.write("tokens.csv", f"{self._token},admin,admin,system:masters\n".encode())
        self._serving_flags = [
            "--bind-address=127.0.0.1",
            f"--tls-cert-file={sandbox.write('serving.crt', serving.certificate)}",
            f"--tls-private-key-file={sandbox.write('serving.key', serving.key)}",
        ]
        self._apiserver_flags = [
            *self._serving_flags,
            f"--secure-port={self._port}",
            f"--etcd-servers={etcd}",
            f"--client-ca-file={self._authority_file}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._signing_key}",
            f"--service-account-signing-key-file={self._signing_key}",
            "--service-cluster-ip-range=10.0.0.0/16",
            "--allow-privileged=true",
            # The endpoint reconciler is off, because it would refuse a loopback address.
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            # This plugin requires a `default` ServiceAccount for each Pod, and no controller is
            # running to create one.
            "--disable-admission-plugins=ServiceAccount",
            *self._apiserver_args,
        ]

    def _start_apiserver(self) -> None:
        self._apiserver = self._require_running().launch(
            [self._binaries.find("kube-apiserver"), *self._apiserver_flags],
            ready=lambda: all(map(self._admin.answers, ["/readyz", "/api/v1/namespaces/default"])),
            timeout=self._timeout,
        )

    def _start_controller_manager(
        self, controllers: Iterable[str], args: Iterable[str]
    ) -> subprocess.Popen[bytes]:
        sandbox = self._require_running()
        port = sandbox.port()
        probe = Admin(port, self._authority.certificate)
        command: list[str | Path] = [
            self._binaries.find("kube-controller-manager"),
            *self._serving_flags,
            f"--secure-port={port}",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            f"--root-ca-file={self._authority_file}",
            f"--service-account-private-key-file={self._signing_key}",
            "--leader-elect=false",
            *args,
        ]
        return sandbox.launch(
            command, ready=lambda: probe.answers("/healthz"), timeout=self._timeout
        )


def _require_list(**arguments: object) -> None:
    for name, value in arguments.items():
        if isinstance(value, str | os.PathLike | Mapping):
            raise TypeError(f"{name} must be a list, not a single {type(value).__name__}")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
