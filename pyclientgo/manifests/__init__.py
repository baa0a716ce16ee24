"""Loading manifests from files, and generating CRDs. Nothing in this package talks to a cluster."""

from pyclientgo.manifests._crd import crd
from pyclientgo.manifests._load import load_manifests
from pyclientgo.manifests._manifest import Manifest
from pyclientgo.manifests._markers import Immutable, Keyed, Rule
from pyclientgo.manifests._paths import Column, Scale

__all__ = ["Column", "Immutable", "Keyed", "Manifest", "Rule", "Scale", "crd", "load_manifests"]
