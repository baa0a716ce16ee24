"""Reads and writes the CA bundle in a webhook configuration or a CRD."""

import base64

from pyclientgo.client import Client
from pyclientgo.objects import Object
from pyclientgo.webhooks._installation import CRDS, Installation
from pyclientgo.webhooks._registry import Json


class InjectionTarget:
    """A snapshot of a webhook configuration or CRD that may point at this installation."""

    def __init__(self, obj: Object, installation: Installation) -> None:
        self._obj = obj
        if obj.resource == CRDS:
            entries = [obj.field("spec", "conversion", "webhook", default={})]
        else:
            entries = obj.field("webhooks", default=[])
        self._ours = [e for e in entries if installation.is_addressed_by(e.get("clientConfig", {}))]
        self.bundles = {base64.b64decode(e["clientConfig"].get("caBundle", "")) for e in self._ours}
        """The object's current CA bundles. Empty if it does not point at this installation."""

    def inject(self, client: Client, bundle: bytes) -> None:
        """Store `bundle` in the object. Raises `Conflict` if it changed since it was read."""
        obj = self._obj
        config = {"clientConfig": {"caBundle": base64.b64encode(bundle).decode()}}
        patch: Json = {"metadata": {"resourceVersion": obj.resource_version}}
        if obj.resource == CRDS:
            client.patch(CRDS, obj.key, patch | {"spec": {"conversion": {"webhook": config}}})
        else:
            patch["webhooks"] = [{"name": entry["name"]} | config for entry in self._ours]
            client.patch(obj.resource, obj.key, patch, type="strategic")
