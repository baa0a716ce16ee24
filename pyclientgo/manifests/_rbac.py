"""RBAC rights, and the smallest set of roles and bindings that grants them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_API_GROUP = "rbac.authorization.k8s.io"


class Right(NamedTuple):
    """The permission to use one verb on one resource. An empty `namespace` or `name` means all."""

    namespace: str
    group: str
    resource: str  # such as "pods" or "pods/log"
    name: str
    verb: str

    def broader(self) -> set["Right"]:
        """The rights that include this one, because they cover all namespaces or all names."""
        namespaces, names = (self.namespace, ""), (self.name, "")
        return {self._replace(namespace=a, name=b) for a in namespaces for b in names} - {self}


def rights_in(rules: Iterable[dict[str, Any]], namespace: str = "") -> Iterator[Right]:
    """The rights that the rules of a Role in `namespace` grant. For a ClusterRole, omit it."""
    return (
        Right(namespace, group, resource, name, verb)
        for rule in rules
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    )


def roles(rights: Iterable[Right], namespace: str, account: str) -> list[dict[str, Any]]:
    """The manifests that grant `rights` to the ServiceAccount `account` in `namespace`.

    There is a Role and a RoleBinding for each namespace in which rights are needed. If any rights
    are cluster-wide, there is also a ClusterRole and a ClusterRoleBinding.
    """
    wanted = set(rights)
    by_namespace = defaultdict(list)
    for right in sorted(wanted):
        if not right.broader() & wanted:
            by_namespace[right.namespace].append(right)
    name = f"{account}.{namespace}"  # the same operator may be installed in several namespaces
    documents: list[dict[str, Any]] = []
    for scope, granted in by_namespace.items():
        kind = "Role" if scope else "ClusterRole"
        metadata = {"name": name} | ({"namespace": scope} if scope else {})
        documents += [
            {
                "apiVersion": f"{_API_GROUP}/v1",
                "kind": kind,
                "metadata": dict(metadata),
                "rules": _rules(granted),
            },
            {
                "apiVersion": f"{_API_GROUP}/v1",
                "kind": f"{kind}Binding",
                "metadata": dict(metadata),
                "roleRef": {"apiGroup": _API_GROUP, "kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
            },
        ]
    return documents


def _rules(rights: list[Right]) -> list[dict[str, Any]]:
    verbs = defaultdict(list)
    for right in rights:
        verbs[right.group, right.resource, right.name].append(right.verb)
    return [
        {"apiGroups": [group], "resources": [resource]}
        | ({"resourceNames": [name]} if name else {})
        | {"verbs": granted}
        for (group, resource, name), granted in verbs.items()
    ]
