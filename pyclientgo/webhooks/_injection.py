"""The CA bundle in a webhook configuration or a CRD."""

import base64

from pyclientgo.client import Client
from pyclientgo.objects import Object
from pyclientgo.webhooks._installation import CRDS, Installation
from pyclientgo.webhooks._registry import Json


class InjectionTarget:
    """An object, as it was read, that may tell the API server to call this installation."""

    def __init__(self, obj: Object, installation: Installation) -> None:
        self._obj = obj
        if obj.resource == CRDS:
            entries = [obj.field("spec", "conversion", "webhook", default={})]
        else:
            entries = obj.field("webhooks", default=[])
        self._ours = [e for e in entries if installation.is_addressed_by(e.get("clientConfig", {}))]
        self.bundles = {base64.b64decode(e["clientConfig"].get("caBundle", "")) for e in self._ours}
        """What it has now. Empty if it does not call this installation."""

    def inject(self, client: Client, bundle: bytes) -> None:
        """Raises `Conflict` if the object has changed since it was read."""
        obj = self._obj
        config = {"clientConfig": {"caBundle": base64.b64encode(bundle).decode()}}
        patch: Json = {"metadata": {"resourceVersion": obj.resource_version}}
        if obj.resource == CRDS:
            client.patch(CRDS, obj.key, patch | {"spec": {"conversion": {"webhook": config}}})
        else:
            patch["webhooks"] = [{"name": entry["name"]} | config for entry in self._ours]
            client.patch(obj.resource, obj.key, patch, type="strategic")
