"""The command line: `python -m pyclientgo models`."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from pyclientgo.client import Client
from pyclientgo.errors import Error
from pyclientgo.manifests import load_manifests
from pyclientgo.manifests._internal import module_source
from pyclientgo.objects import Resource

_CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m pyclientgo")
    summary = "Print a module with typed models, and a Resource for each version that CRDs serve."
    commands = parser.add_subparsers(dest="command", required=True)
    models = commands.add_parser("models", help=summary, description=summary)
    models.add_argument("files", nargs="*", metavar="CRD_FILE", help="a file, or a folder of them")
    models.add_argument(
        "--from-cluster",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="an installed CRD, such as jobs.batch.volcano.sh, or a whole group",
    )
    models.add_argument("--kubeconfig", help="by default KUBECONFIG, or ~/.kube/config")
    models.add_argument("--context", help="by default the kubeconfig's current one")
    options = parser.parse_args(arguments)
    if not options.files and not options.from_cluster:
        models.error("give CRD files, or --from-cluster")
    if (options.kubeconfig, options.context) != (None, None) and not options.from_cluster:
        models.error("--kubeconfig and --context need --from-cluster")
    if find_spec("datamodel_code_generator") is None:
        return _fail("this needs the extra `codegen`: pip install 'pyclientgo[codegen]'")
    try:
        definitions = [each for path in options.files for each in _from_files(path)]
        if options.from_cluster:
            client = Client.from_environment(kubeconfig=options.kubeconfig, context=options.context)
            with client:
                definitions += _from_cluster(client, options.from_cluster)
        source = module_source(definitions)
    except (Error, OSError, ValueError) as error:
        return _fail(error)
    sys.stdout.buffer.write(source.encode())  # Python reads source as UTF-8, whatever the locale
    return 0


def _from_files(path: str) -> list[Mapping[str, Any]]:
    found: list[Mapping[str, Any]] = [m for m in load_manifests(path) if m["kind"] == _CRDS.kind]
    if not found:
        raise ValueError(f"{path} holds no {_CRDS.kind}")
    return found


def _from_cluster(client: Client, names: list[str]) -> list[Mapping[str, Any]]:
    """Fetch the CRDs with these names or groups.

    Only those are downloaded in full, because a cluster may have hundreds of megabytes of CRDs.
    """
    installed = [each.name for each in client.list(_CRDS, metadata_only=True)]
    wanted = set()
    for name in names:
        if not (matches := [each for each in installed if name in (each, each.partition(".")[2])]):
            raise ValueError(f"the cluster has no CRD with the name or the group {name!r}")
        wanted.update(matches)
    return [client.get(_CRDS, name).to_dict() for name in sorted(wanted)]


def _fail(problem: object) -> int:
    print(f"error: {problem}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
