"""What the library's other packages may use of `workqueue`, besides its public names."""

from pyclientgo.workqueue._heap import KeyedHeap
from pyclientgo.workqueue._key_queue import KeyQueue

__all__ = ["KeyQueue", "KeyedHeap"]
