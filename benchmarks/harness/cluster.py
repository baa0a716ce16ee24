"""The cluster that a benchmark runs on: a local control plane, or the one in `--kubeconfig`.

The benchmark sends its own requests through this module, so they use no code that is measured.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import kubernetes
import urllib3

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.kubeconfig import pin
from pyclientgo.testing import ControlPlane

LABEL = "app.kubernetes.io/managed-by"
LABEL_VALUE = "pyclientgo-benchmark"
_PAGE = 500


class Cluster:
    """An API server. `plane` is the local control plane, or None if `--kubeconfig` was given.

    With `tidy=False`, the benchmark's objects are left on the cluster.
    """

    def __init__(
        self,
        kubeconfig: Path,
        plane: ControlPlane | None = None,
        note: str | None = None,
        *,
        tidy: bool = True,
    ) -> None:
        self.kubeconfig = kubeconfig
        self.plane = plane
        self._note = note
        self._tidy = tidy
        try:
            self._api: Any = kubernetes.config.new_client_from_config(
                str(kubeconfig), persist_config=False
            )
        except kubernetes.config.ConfigException as error:
            raise BenchmarkError(f"cannot use the kubeconfig: {error}") from error
        self._pool = self._api.rest_client.pool_manager

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        self._pool.clear()

    def request(self, method: str, path: str, body: object = None, *, timeout: float = 60) -> Any:
        """Send one request, and return the response whatever its status."""
        settings = self._api.configuration
        headers = {auth["key"]: auth["value"] for auth in settings.auth_settings().values()}
        patch = method == "PATCH"
        headers["Content-Type"] = "application/merge-patch+json" if patch else "application/json"
        # The server has not applied a request that got a 429, so any method can be retried.
        retries = urllib3.Retry(
            connect=2, read=0, status_forcelist=[429], allowed_methods=None, raise_on_status=False
        )
        try:
            return self._pool.request(
                method,
                settings.host + path,
                body=None if body is None else json.dumps(body),
                headers=headers,
                timeout=timeout,
                retries=retries,
            )
        except urllib3.exceptions.HTTPError as error:
            raise BenchmarkError(f"{method} {path} failed: {error}") from error

    def call(self, method: str, path: str, body: object = None) -> bytes:
        response = self.request(method, path, body)
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            detail = response.data[:500].decode(errors="replace")
            raise BenchmarkError(f"{method} {path} failed with {response.status}: {detail}")
        return bytes(response.data)

    def version(self) -> str:
        return str(json.loads(self.call("GET", "/version"))["gitVersion"])

    def describe(self) -> str:
        """Return the server's version and where it runs, for a report's list of conditions."""
        if self.plane is None:
            return f"Kubernetes {self.version()}, {self._note or 'an existing cluster'}"
        etcd = os.environ.get("PYCLIENTGO_ETCD") or self.plane.program("etcd")
        banner = subprocess.check_output([etcd, "--version"], text=True).splitlines()[0]
        return (
            f"Kubernetes {self.version()} on etcd {banner.split()[-1]}, "
            f"{self._note or 'the local control plane on the same cores (not kind)'}"
        )

    @contextmanager
    def namespace(self) -> Iterator[str]:
        """Create a namespace with a generated name, and delete it when the block ends.

        If the deletion fails, this only prints a warning, so that the results are not lost.
        """
        metadata = {"generateName": "pyclientgo-bench-", "labels": {LABEL: LABEL_VALUE}}
        created = json.loads(self.call("POST", "/api/v1/namespaces", {"metadata": metadata}))
        name = created["metadata"]["name"]
        try:
            yield name
        finally:
            if self._tidy:
                with cleaning_up(f"namespace {name}"):
                    self.call("DELETE", f"/api/v1/namespaces/{name}")

    def clean_up(self, collection: str, selector: str = "") -> None:
        """Call `delete_all` at the end of a benchmark, unless the cluster is about to be discarded.

        Deleting the namespace would also remove the objects, but slowly, during the next
        measurement.
        """
        if self._tidy and self.plane is None:
            with cleaning_up(collection):
                self.delete_all(collection, selector)

    def items(self, collection: str, selector: str = "") -> Iterator[dict[str, Any]]:
        """Yield the objects that match `selector`, under a path such as `/api/v1/pods`."""
        query = {"limit": _PAGE, "labelSelector": selector}
        while True:
            page = json.loads(self.call("GET", f"{collection}?{urlencode(query)}"))
            yield from page["items"]
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def delete_all(self, collection: str, selector: str = "") -> None:
        """Delete the matching objects a page at a time, as the server ends a request after 60 s."""
        path = f"{collection}?{urlencode({'limit': _PAGE, 'labelSelector': selector})}"
        left = None
        while True:
            page = json.loads(self.call("GET", path))
            names = [item["metadata"]["name"] for item in page["items"]]
            if not names:
                return
            if names == left:
                raise BenchmarkError(f"{collection}/{names[0]} is still there after its deletion")
            left = names
            self.call("DELETE", path)


@contextmanager
def cleaning_up(what: str) -> Iterator[None]:
    """Turn a failure to clean up into a warning."""
    try:
        yield
    except BenchmarkError as error:
        print(f"warning: could not clean up {what}: {error}", file=sys.stderr)


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `open_cluster` reads."""
    add = parser.add_argument
    add(
        "--kubeconfig",
        type=Path,
        metavar="FILE",
        help="use the kind cluster of its current context (default: a local control plane)",
    )
    add("--allow-context", metavar="NAME", help="accept this context although it is not kind's")
    add(
        "--cluster-note",
        metavar="TEXT",
        help="recorded beside the server's version, such as kind's version and the node image",
    )
    add(
        "--leave-objects",
        action="store_true",
        help="skip the clean-up, which takes minutes, on a cluster that you will delete",
    )


@contextmanager
def open_cluster(options: argparse.Namespace, **plane_options: Any) -> Iterator[Cluster]:
    """Yield the cluster that `--kubeconfig` names, or else a new `ControlPlane(**plane_options)`.

    `KUBECONFIG` and ~/.kube/config are never used. With `--kubeconfig`, `plane_options` such as
    `crds` are ignored.
    """
    if options.allow_context and not options.kubeconfig:
        raise BenchmarkError("--allow-context needs --kubeconfig")
    if options.kubeconfig:
        with tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as folder:
            pinned = pin(options.kubeconfig, Path(folder), allow_context=options.allow_context)
            with Cluster(
                pinned, note=options.cluster_note, tidy=not options.leave_objects
            ) as cluster:
                yield cluster
    else:
        with (
            ControlPlane(**plane_options) as plane,
            Cluster(plane.kubeconfig, plane, options.cluster_note) as cluster,
        ):
            yield cluster
