"""Shares one certificate between the replicas through a Secret, and rotates it safely.

There is no leader. Every replica runs the same steps, and each write names a resourceVersion, so
only one replica wins a race. No request fails during a rotation, because it goes like this:

1. A replica stores a new certificate in the Secret, with a bundle of the new CA and the old one.
2. The bundle is injected into the "targets": the webhook configurations and the CRDs.
3. Once a replica has seen the new CA in every target for `SETTLE` seconds, it starts to serve the
   new certificate.
4. After `OVERLAP` seconds, by which time every replica has switched, the old CA is removed.

Each replica times these steps on its own monotonic clock, so a restart only makes them longer.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyclientgo.client import Client
from pyclientgo.clock import Clock
from pyclientgo.errors import Conflict
from pyclientgo.informers import SharedInformerFactory
from pyclientgo.objects import Object, encode_secret_data
from pyclientgo.webhooks import _pki
from pyclientgo.webhooks._calling import log
from pyclientgo.webhooks._certificates import Certificates
from pyclientgo.webhooks._injection import InjectionTarget
from pyclientgo.webhooks._installation import SECRETS, Installation
from pyclientgo.webhooks._pki import ServingCertificate

ROTATE = "pyclientgo/rotate"
"""An annotation on the Secret that requests a rotation. It is removed when the rotation begins."""

SETTLE = 10.0
OVERLAP = 600.0

_PERIOD = 60.0
_RETRY_AFTER_CONFLICT = 0.1


class SharedSecret(Certificates):
    def __init__(self, client: Client, installation: Installation, clock: Clock) -> None:
        super().__init__(clock)
        self._client = client
        self._installation = installation
        self._key = f"{installation.namespace}/{installation.secret_name}"
        # The bundle as last read. It is remembered in case both the Secret and the targets lose it.
        self._bundle = b""
        # The CA that all targets trust, and the monotonic time since which they have done so.
        self._injected: tuple[bytes, float] | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        installation = self._installation
        with SharedInformerFactory(self._client) as factory:
            for resource, name in [
                (SECRETS, installation.secret_name),
                *installation.injection_targets(),
            ]:
                factory.informer(
                    resource,
                    namespaces=[installation.namespace] if resource.namespaced else None,
                    field_selector=f"metadata.name={name}",
                    metadata_only=True,
                ).add_handler(
                    on_add=lambda _: self.wake(),
                    on_update=lambda *_: self.wake(),
                    on_delete=lambda _: self.wake(),
                )
            factory.start()
            yield

    def refresh(self) -> float:
        try:
            return self._refresh()
        except Conflict:
            return _RETRY_AFTER_CONFLICT

    def _refresh(self) -> float:
        # Read the targets first. The Secret is then at least as new as any bundle in them that we
        # might overwrite.
        targets = list(self._read_targets())
        secret = self._client.get(SECRETS, self._key, missing_ok=True) or self._create()
        stored, self._bundle = self._current(secret, targets)
        authority = stored.issuer_in(self._bundle)
        assert authority is not None
        if self.serving is None:
            self._serve(stored)

        age = self._inject(targets, authority)
        is_rotating = self._bundle != authority
        if self.serving is not None and self.serving.certificate != stored.certificate:
            has_expired = self.serving.expiry <= self._clock.now()
            if age >= SETTLE or has_expired or not self.serving.issuer_in(self._bundle):
                self._serve(stored)
        self.trusted |= age >= SETTLE or not is_rotating
        if not is_rotating:
            return _PERIOD
        if age >= OVERLAP:
            self._store(secret, stored, authority)
            return 0
        return min((SETTLE if age < SETTLE else OVERLAP) - age, _PERIOD)

    def _read_targets(self) -> Iterator[InjectionTarget]:
        for resource, name in self._installation.injection_targets():
            obj = self._client.get(resource, name, missing_ok=True)
            if obj is not None and (target := InjectionTarget(obj, self._installation)).bundles:
                yield target
            else:
                self._reporter.report(
                    (resource, name),
                    f"the {resource.kind} {name} is missing or does not name "
                    f"{self._installation.host}, so its webhooks are not called: apply the "
                    "operator's manifests",
                )

    def _create(self) -> Object:
        """Create an empty Secret. If another replica was first, this apply changes nothing."""
        installation = self._installation
        metadata = {"name": installation.secret_name, "namespace": installation.namespace}
        return self._client.apply(SECRETS, {"metadata": metadata}, field_manager="pyclientgo")

    def _current(
        self, secret: Object, targets: list[InjectionTarget]
    ) -> tuple[ServingCertificate, bytes]:
        """Return the Secret's certificate and bundle, after replacing them if a rotation is due."""
        now, host, data = self._clock.now(), self._installation.host, secret.secret_data
        bundle, stored = data.get("ca.crt", b""), None
        with suppress(ValueError):
            stored = ServingCertificate(data.get("tls.crt", b""), data.get("tls.key", b""))
        if stored is None or not stored.issuer_in(bundle):
            reason = "the Secret has no usable one"
        elif not stored.covers(host):
            reason = f"the last one is not for {host}"
        elif now >= stored.renewal:
            reason = f"the last one expires on {stored.expiry.date()}"
        elif ROTATE in secret.annotations:
            reason = "the Secret's annotation asks for one"
        else:
            return stored, bundle
        serving, authority = _pki.issue({host} | (stored.hosts if stored else set()), now)
        # Keep every CA that is trusted now. Other replicas may still serve a certificate that one
        # of them signed, even if the Secret has been deleted and created again.
        trusted = [bundle, self._bundle, *(b for target in targets for b in target.bundles)]
        bundle = _pki.merge([authority, *trusted], now)
        self._store(secret, serving, bundle)
        log.info("stored a new certificate for webhooks in %s, as %s", self._key, reason)
        return serving, bundle

    def _store(self, secret: Object, serving: ServingCertificate, bundle: bytes) -> None:
        data = {"tls.crt": serving.certificate, "tls.key": serving.key, "ca.crt": bundle}
        metadata = {"resourceVersion": secret.resource_version, "annotations": {ROTATE: None}}
        patch = {"metadata": metadata, "data": encode_secret_data(data)}
        self._client.patch(SECRETS, self._key, patch)

    def _inject(self, targets: list[InjectionTarget], authority: bytes) -> float:
        """Write the bundle to each target. Return how many seconds all have had `authority`."""
        if any(authority not in bundle for target in targets for bundle in target.bundles):
            self._injected = None
        for target in targets:
            if target.bundles != {self._bundle}:
                target.inject(self._client, self._bundle)
        if self._injected is None or self._injected[0] != authority:
            self._injected = authority, self._clock.monotonic()
        return self._clock.monotonic() - self._injected[1]
