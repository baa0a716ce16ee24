"""Builds the manifests that a cluster needs to call an operator's webhooks. Does no I/O."""

import base64
import copy
import json
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from pyclientgo.errors import ConfigError
from pyclientgo.objects import Resource
from pyclientgo.webhooks._registry import CONVERSION_PATH, Hook, Json, Registry, Role, to_dns_label

SECRETS = Resource("v1", "Secret")
CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition")
CONFIGURATIONS: dict[Role, Resource] = {
    "mutate": Resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    "validate": Resource("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
}

# If writes of these kinds are blocked, the operator's Pods cannot start or cannot be reached.
_NEEDED_TO_RUN = {
    *(("", kind) for kind in ("Pod", "Service", "ServiceAccount", "Endpoints", "Namespace")),
    *(("apps", kind) for kind in ("Deployment", "ReplicaSet")),
    ("discovery.k8s.io", "EndpointSlice"),
}


@dataclass(frozen=True)
class Installation:
    """One operator in one namespace, reached at `url` if that is set, or else through its Service.

    `name` is the manager's name, and `lease` is the "namespace/name" of its leader election Lease.
    If `ca_bundle` is None, the manifests contain no bundle and the running operator injects one.
    """

    registry: Registry
    name: str
    namespace: str
    url: str | None = None
    lease: str | None = None
    ca_bundle: bytes | None = None
    namespaces: tuple[str, ...] = ()  # the namespaces that the operator serves; empty means all

    def __post_init__(self) -> None:
        self.registry.check()

    @property
    def service_name(self) -> str:
        return f"{to_dns_label(self.name)}-webhook"

    @property
    def secret_name(self) -> str:
        return f"{self.service_name}-tls"

    @property
    def configuration_name(self) -> str:
        return f"{to_dns_label(self.name)}.{self.namespace}"

    @property
    def host(self) -> str:
        """The name that the API server expects in the certificate."""
        return urlsplit(self.url or "").hostname or f"{self.service_name}.{self.namespace}.svc"

    def service(self, selector: dict[str, str], port: int | str) -> Json:
        """Return the Service for the Pods that match `selector` and listen on `port`."""
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": self.service_name, "namespace": self.namespace},
            "spec": {
                "selector": dict(selector),
                "ports": [{"name": "webhooks", "port": 443, "targetPort": port}],
            },
        }

    def configurations(self, plurals: dict[Resource[Any], str | None] | None = None) -> list[Json]:
        """Return the mutating and the validating configuration, leaving out one with no webhooks.

        `plurals` supplies the plural of each custom kind that was not passed to `define` and whose
        `Resource` has no `plural`.
        """
        hooks = self.registry.hooks()
        return [
            {
                "apiVersion": resource.api_version,
                "kind": resource.kind,
                "metadata": {"name": self.configuration_name},
                "webhooks": entries,
            }
            for role, resource in CONFIGURATIONS.items()
            if (entries := [self._entry(h, plurals or {}) for h in hooks if h.role == role])
        ]

    def conversion(self) -> Json:
        """Return the `spec.conversion` for a CRD that has converters."""
        config = self._client_config(CONVERSION_PATH)
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": config}
        return {"strategy": "Webhook", "webhook": webhook}

    def crds(self) -> list[Json]:
        """Return every defined CRD. Those that have converters get a `spec.conversion`."""
        crds = []
        for key, definition in self.registry.definitions.items():
            crds.append(crd := copy.deepcopy(definition.crd))
            if self.registry.converts(*key):
                crd["spec"]["conversion"] = self.conversion()
        return crds

    def injection_targets(self) -> list[tuple[Resource, str]]:
        """Return the kind and the name of each object that needs the CA bundle."""
        roles = {hook.role for hook in self.registry.hooks()}
        configured = [(r, self.configuration_name) for k, r in CONFIGURATIONS.items() if k in roles]
        return [*configured, *((CRDS, d.name) for d in self.registry.converted())]

    def role_rules(self) -> list[Json]:
        """Return the RBAC rules, for the operator's namespace, that cover its certificate Secret.

        The Secret is created with an apply. Unlike a POST, that lets RBAC limit `create` to a
        single name.
        """
        rule = _rule(SECRETS, [self.secret_name], "create")
        return [rule] if self.registry.has_handlers else []

    def cluster_rules(self) -> list[Json]:
        """Return the cluster-wide RBAC rules that the operator needs to inject the CA bundle."""
        names: dict[Resource, list[str]] = {}
        for resource, name in self.injection_targets():
            names.setdefault(resource, []).append(name)
        return [_rule(resource, sorted(found)) for resource, found in names.items()]

    def is_addressed_by(self, client_config: Json) -> bool:
        if self.url is not None:
            return str(client_config.get("url")).startswith(f"{self.url.rstrip('/')}/")
        service = client_config.get("service") or {}
        return (service.get("namespace"), service.get("name")) == (
            self.namespace,
            self.service_name,
        )

    def _client_config(self, path: str) -> Json:
        service = {"namespace": self.namespace, "name": self.service_name, "port": 443}
        config: Json = {"service": service | {"path": path}}
        if self.url is not None:
            config = {"url": self.url.rstrip("/") + path}
        if self.ca_bundle is not None:
            config["caBundle"] = base64.b64encode(self.ca_bundle).decode()
        return config

    def _entry(self, hook: Hook, plurals: dict[Resource[Any], str | None]) -> Json:
        resource = hook.resource
        if not (plural := self.registry.plural(resource) or plurals.get(resource)):
            raise ConfigError(
                f"{hook} needs the kind's plural: pass its CRD to manager.define, or give its "
                "Resource a plural="
            )
        rule = {
            "apiGroups": [resource.group],
            "apiVersions": [resource.version],
            "resources": [plural],
            "operations": list(hook.operations),
        }
        entry: Json = {
            "name": f"{hook.name}.{resource.kind.lower()}.{to_dns_label(self.name)}",
            "admissionReviewVersions": ["v1"],
            "clientConfig": self._client_config(hook.path),
            "rules": [rule],
            "matchPolicy": "Exact" if hook.exact else "Equivalent",
            "failurePolicy": hook.failure_policy,
            "timeoutSeconds": hook.timeout,
            "sideEffects": "NoneOnDryRun",
        }
        if hook.object_selector:
            entry["objectSelector"] = {"matchExpressions": copy.deepcopy(hook.object_selector)}
        limits = [*self._watched_namespaces(hook), *self._exempt_namespaces(hook)]
        if namespaces := [*(hook.namespace_selector or ()), *limits]:
            entry["namespaceSelector"] = {"matchExpressions": copy.deepcopy(namespaces)}
        if own := self._own_objects(resource):
            entry["matchConditions"] = [
                {"name": "not-the-operators-own", "expression": f"!({own})"}
            ]
        return entry

    def _watched_namespaces(self, hook: Hook) -> list[Json]:
        """Return selector terms that limit `hook` to the namespaces that the operator serves.

        Conversion cannot be limited to namespaces. So the validators that protect it, which have
        `exact` set, are not limited either.
        """
        if not self.namespaces or hook.exact:
            return []
        # Namespace is the only cluster-scoped kind to which the server applies a namespace
        # selector. Leave it unlimited, like the others.
        if (hook.resource.group, hook.resource.kind) == ("", "Namespace"):
            return []
        key = "kubernetes.io/metadata.name"
        return [{"key": key, "operator": "In", "values": list(self.namespaces)}]

    def _exempt_namespaces(self, hook: Hook) -> list[Json]:
        """Return selector terms that exempt the namespaces in which the operator needs writes.

        While the operator is down, its own webhooks must not prevent it from starting again.
        """
        if self.url is not None or (hook.resource.group, hook.resource.kind) not in _NEEDED_TO_RUN:
            return []
        exempt = {self.namespace}
        if hook.namespace_selector is None:
            exempt.add("kube-system")  # the operator's Pods need the network Pods there
        key = "kubernetes.io/metadata.name"
        return [{"key": key, "operator": "NotIn", "values": sorted(exempt)}]

    def _own_objects(self, resource: Resource[Any]) -> str | None:
        """Return a CEL expression for the objects of this kind that the operator depends on.

        The webhook is not called for those objects. Returns None if there are none.
        """
        text = partial(json.dumps, ensure_ascii=False)  # a JSON string is also valid CEL

        def named(namespace: str, name: str) -> str:
            return (
                f"request.namespace == {text(namespace)} && has(request.name) "
                f"&& request.name == {text(name)}"
            )

        match resource.group, resource.kind:
            case "", "Secret":
                return named(self.namespace, self.secret_name)
            case "", "ConfigMap" if self.url is None:  # every Pod mounts it
                return named(self.namespace, "kube-root-ca.crt")
            case "coordination.k8s.io", "Lease" if self.lease is not None:
                namespace, _, name = self.lease.rpartition("/")
                return named(namespace or self.namespace, name)
            case "" | "events.k8s.io", "Event":
                field = "reportingController" if resource.group else "reportingComponent"
                source = f"object.{field}"
                return f"object != null && has({source}) && {source} == {text(self.name)}"
            case "apiextensions.k8s.io", "CustomResourceDefinition" if self.registry.converted():
                names = [definition.name for definition in self.registry.converted()]
                return f"has(request.name) && request.name in {text(names)}"
        return None


def _rule(resource: Resource, names: list[str], *more_verbs: str) -> Json:
    return {
        "apiGroups": [resource.group],
        "resources": [resource.plural],
        "resourceNames": names,
        "verbs": sorted(["get", "list", "watch", "patch", *more_verbs]),
    }
