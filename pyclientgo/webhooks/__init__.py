"""Admission and conversion webhooks. Register handlers on a `Manager`, which serves them."""

from pyclientgo.webhooks._request import AdmissionRequest, Denied, User
from pyclientgo.webhooks._settings import WebhookSettings

__all__ = ["AdmissionRequest", "Denied", "User", "WebhookSettings"]
