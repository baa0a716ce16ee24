"""`Resource`, which identifies a kind of object and names the model that its bodies decode to."""

import re
from functools import lru_cache
from typing import Any, Generic, TypeAlias, cast, final, overload

from pydantic import BaseModel
from typing_extensions import TypeVar

from pyclientgo.errors import UnknownKind
from pyclientgo.objects._names import is_dns_label, is_dns_subdomain
from pyclientgo.objects._official import OFFICIAL_KINDS

T_co = TypeVar("T_co", covariant=True, default=dict[str, Any])
T = TypeVar("T")

_NAME = re.compile(r"[A-Za-z][-A-Za-z0-9]*")
_OFFICIAL_BY_KIND = {(row[0], row[1]): row for row in OFFICIAL_KINDS.values()}
_CLASS_NAMES = {(row[0], row[1]): name for name, row in OFFICIAL_KINDS.items()} | {
    # Only subresources have these kinds.
    ("authentication.k8s.io/v1", "TokenRequest"): "AuthenticationV1TokenRequest",
    ("autoscaling/v1", "Scale"): "V1Scale",
    ("policy/v1", "Eviction"): "V1Eviction",
    ("v1", "Status"): "V1Status",
}


@final
class Resource(Generic[T_co]):
    """A kind at one API version: `Resource("batch.volcano.sh/v1alpha1", "Job")`.

    Bodies are dicts, unless you pass a pydantic class as `model`.

    `plural` and `namespaced` are already known for built-in kinds. For other kinds, the client asks
    the server for them on first use, unless you pass both.

    Two resources are equal if they have the same API version, kind and model.
    """

    __slots__ = ("_identity", "_namespaced", "_plural")

    @overload
    def __init__(
        self: "Resource[dict[str, Any]]",
        api_version: str,
        kind: str,
        *,
        model: None = None,
        plural: str | None = None,
        namespaced: bool | None = None,
    ) -> None: ...

    @overload
    def __init__(
        self,
        api_version: str,
        kind: str,
        *,
        model: type[T_co],
        plural: str | None = None,
        namespaced: bool | None = None,
    ) -> None: ...

    def __init__(
        self,
        api_version: str,
        kind: str,
        *,
        model: type[Any] | None = None,
        plural: str | None = None,
        namespaced: bool | None = None,
    ) -> None:
        if not isinstance(api_version, str):
            raise TypeError(f"api_version is text such as 'v1', not {type(api_version).__name__}")
        if not _is_api_version(api_version):
            raise ValueError(f"api_version {api_version!r} is not like 'v1' or 'example.com/v1'")
        for name in (kind, plural):
            if name is not None and not _NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot name a kind: use letters, digits and '-'")
        if model is not None and not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise TypeError(f"model must be a pydantic model class, not {model!r}")
        if official := _OFFICIAL_BY_KIND.get((api_version, kind)):
            plural = plural or official[2]
            namespaced = official[3] if namespaced is None else namespaced
        self._identity: tuple[str, str, Any] = (api_version, kind, model)
        self._plural = plural
        self._namespaced = namespaced

    @staticmethod
    def of(kind: "Kind[T]") -> "Resource[T]":
        """Return the resource for an official model class such as `V1Pod`.

        If `kind` is already a `Resource`, it is returned as it is.
        """
        if isinstance(kind, Resource):
            return kind
        if not isinstance(kind, type):
            raise TypeError(
                "a kind is an official model class such as V1Pod, or a Resource such as "
                f"Resource('v1', 'Pod'), not a value of type {type(kind).__name__}"
            )
        return _official_resource(cast(Any, kind))

    @property
    def api_version(self) -> str:
        return self._identity[0]

    @property
    def kind(self) -> str:
        return self._identity[1]

    @property
    def model(self) -> type[T_co] | None:
        model: type[T_co] | None = self._identity[2]
        return model

    @property
    def group(self) -> str:
        """The API group, or "" for the core group."""
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def plural(self) -> str | None:
        """The name that is used in URLs and RBAC rules, such as `pods`.

        For a custom kind it is None unless you passed it. `Client.resolve` returns a resource that
        has it.
        """
        return self._plural

    @property
    def namespaced(self) -> bool | None:
        """Whether objects of this kind live in namespaces.

        For a custom kind it is None unless you passed it. `Client.resolve` returns a resource that
        has it.
        """
        return self._namespaced

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Resource) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __str__(self) -> str:
        return f"{self.api_version} {self.kind}"

    def __repr__(self) -> str:
        model = f", model={self.model.__name__}" if self.model else ""
        return f"Resource({self.api_version!r}, {self.kind!r}{model})"


@lru_cache(maxsize=512)
def _official_resource(kind: type[Any]) -> Resource[Any]:
    for base in kind.__mro__:
        if base.__module__.startswith("kubernetes.") and base.__name__ in OFFICIAL_KINDS:
            api_version, name, _, _ = OFFICIAL_KINDS[base.__name__]
            return Resource(api_version, name, model=kind)
    if (whole := re.sub(r"(List|Spec|Status)$", "", kind.__name__)) in OFFICIAL_KINDS:
        raise UnknownKind(f"{kind.__name__} is not a kind: use kubernetes.client.{whole}")
    raise UnknownKind(
        f"{kind.__name__} is not a built-in Kubernetes kind; for a custom resource, pass "
        f"Resource('group/version', 'Kind', model={kind.__name__})"
    )


def official_model(api_version: str, kind: str) -> type[BaseModel] | None:
    """The class that the `kubernetes` package has for a built-in kind, or None."""
    if (name := _CLASS_NAMES.get((api_version, kind))) is None:
        return None
    import kubernetes.client

    return getattr(kubernetes.client, name, None)


def typed_resource(api_version: str, kind: str) -> Resource[Any]:
    """A resource that uses the kind's official model, or dict bodies if the kind has none."""
    model: Any = official_model(api_version, kind)
    return Resource(api_version, kind, model=model)


Kind: TypeAlias = type[T] | Resource[T]
"""An official model class such as `V1Pod`, or a `Resource`."""


def _is_api_version(text: str) -> bool:
    group, slash, version = text.rpartition("/")
    return is_dns_label(version) and (not slash or is_dns_subdomain(group))
