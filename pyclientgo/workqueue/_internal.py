"""What the library's other packages may use of `workqueue`, besides its public names."""

from pyclientgo.workqueue._heap import KeyedHeap

__all__ = ["KeyedHeap"]
