"""Admission and conversion webhooks. A `Manager` registers and serves them."""

from pyclientgo.webhooks._request import AdmissionRequest, Denied, User
from pyclientgo.webhooks._settings import WebhookSettings

__all__ = ["AdmissionRequest", "Denied", "User", "WebhookSettings"]
