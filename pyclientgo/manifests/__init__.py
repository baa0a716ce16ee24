"""Manifests: objects as YAML and JSON files hold them. Nothing here talks to a cluster."""

from pyclientgo.manifests._load import load_manifests
from pyclientgo.manifests._manifest import Manifest

__all__ = ["Manifest", "load_manifests"]
