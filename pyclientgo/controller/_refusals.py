"""What to do about a request that RBAC has refused."""

import re
from weakref import ref

from pyclientgo.client._internal import Request, Target
from pyclientgo.controller._rights import Rights
from pyclientgo.errors import Forbidden, add_remedy
from pyclientgo.manifests._internal import Right
from pyclientgo.objects._internal import official_model

# Quotas and webhooks answer 403 too, and their message may quote an RBAC refusal. So the pattern
# must match from the start of the message.
_BY_RBAC = re.compile(r'[^:]*(?: "[^"]*")? is forbidden: User ".*?" cannot (\w+) resource "')
# An old server, such as 1.29, gives no reason when an apply may patch an object but not create it.
_WITHOUT_REASON = re.compile(r'[^:]*(?: "[^"]*")? is forbidden: ')
_MAX_REMEMBERED = 100


class Refusals:
    """Adds to a client's `Forbidden` errors the `permit` line that would grant the right.

    The client keeps this object, so it refers to the manager's rights only weakly.
    """

    def __init__(self, rights: Rights) -> None:
        self._rights = ref(rights)
        self.remedies: dict[str, None] = {}  # all advice so far, in order; copy it to iterate

    def explain(self, request: Request, error: Forbidden) -> None:
        rights, target, refused = self._rights(), request.target, _refused_verb(request, error)
        if rights is None or target is None or refused is None:
            return
        verbs = _verbs(rights, request, target, refused)
        remedy = _remedy(rights, target, verbs)
        add_remedy(error, remedy)
        if len(self.remedies) < _MAX_REMEMBERED:
            self.remedies[remedy] = None


def _refused_verb(request: Request, error: Forbidden) -> str | None:
    """The verb that RBAC has refused, or None if the refusal has another cause."""
    if found := _BY_RBAC.match(error.message):
        return found[1]
    is_apply = "apply-patch" in request.content_type
    return "create" if is_apply and _WITHOUT_REASON.fullmatch(error.message) else None


def _verbs(rights: Rights, request: Request, target: Target, refused: str) -> list[str]:
    """Every verb that the call needs, so that one new `permit` line is enough."""
    if "apply-patch" in request.content_type and not target.subresource:
        return ["create", "patch"]
    if refused in ("list", "watch") and rights.watches(target.resource):
        return ["list", "watch"]
    if request.command:  # which of the two a server asks for depends on its version
        return ["get", "create"]
    return [refused]


def _remedy(rights: Rights, target: Target, verbs: list[str]) -> str:
    resource, namespace, subresource = target.resource, target.namespace, target.subresource
    path = f"{resource.plural}/{subresource}" if subresource else str(resource.plural)
    needed = [Right(namespace, resource.group, path, target.name or "", verb) for verb in verbs]
    line = _permit_line(rights, target, verbs)
    declared = set(rights)
    if all(({right} | right.broader()) & declared for right in needed):
        return f"the operator's manifests grant this, as {line} would: generate and apply them"
    if rights.namespaces and resource.namespaced and not namespace:
        limit = ", ".join(rights.namespaces)
        return f"the operator is limited to {limit}: name a namespace to {verbs[0]} {path} in"
    return f"add {line} to the operator, and apply its manifests again"


def _permit_line(rights: Rights, target: Target, verbs: list[str]) -> str:
    resource = target.resource
    if official := official_model(resource.api_version, resource.kind):
        kind = official.__name__
    else:
        scope = "" if resource.namespaced else ", namespaced=False"
        kind = f'Resource("{resource.api_version}", "{resource.kind}", plural="{resource.plural}"'
        kind += f"{scope})"
    arguments = [kind, *(f'"{verb}"' for verb in verbs)]
    if target.subresource:
        arguments.append(f'subresource="{target.subresource}"')
    if rights.namespaces and target.namespace and target.namespace not in rights.namespaces:
        arguments.append(f'namespaces=["{target.namespace}"]')
    return f"manager.permit({', '.join(arguments)})"
