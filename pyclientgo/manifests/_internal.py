"""The names that the library's other packages may import from `manifests`, besides public ones."""

from pyclientgo.manifests._codegen import module_source
from pyclientgo.manifests._files import find_files, read_text
from pyclientgo.manifests._plurals import plural_of
from pyclientgo.manifests._rbac import Right, rights_in, roles
from pyclientgo.manifests._schema import schema_of
from pyclientgo.manifests._workload import (
    INSTANCE_LABEL,
    NAME_LABEL,
    Workload,
    restricted_namespace,
)

__all__ = [
    "INSTANCE_LABEL",
    "NAME_LABEL",
    "Right",
    "Workload",
    "find_files",
    "module_source",
    "plural_of",
    "read_text",
    "restricted_namespace",
    "rights_in",
    "roles",
    "schema_of",
]
