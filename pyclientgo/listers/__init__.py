"""The cache: a thread-safe indexed store, and the typed, read-only lister over it."""

from pyclientgo.listers._indexer import Indexer
from pyclientgo.listers._lister import Lister

__all__ = ["Indexer", "Lister"]
