"""Kinds, the `Object` view, selectors and quantities. Nothing in this package does I/O."""

from pyclientgo.objects._conditions import Condition
from pyclientgo.objects._duration import Duration
from pyclientgo.objects._field_selector import FieldSelector
from pyclientgo.objects._keys import split_key
from pyclientgo.objects._label_selector import LabelSelector
from pyclientgo.objects._model import Model
from pyclientgo.objects._object import Object
from pyclientgo.objects._quantity import Quantity
from pyclientgo.objects._record import Owner
from pyclientgo.objects._resource import Kind, Resource
from pyclientgo.objects._secrets import encode_secret_data

__all__ = [
    "Condition",
    "Duration",
    "FieldSelector",
    "Kind",
    "LabelSelector",
    "Model",
    "Object",
    "Owner",
    "Quantity",
    "Resource",
    "encode_secret_data",
    "split_key",
]
