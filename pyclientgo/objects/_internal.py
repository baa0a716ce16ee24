"""The names that the library's other packages may import from `objects`, besides public ones."""

from pyclientgo.objects import _json as raw_json
from pyclientgo.objects._compression import Compressor
from pyclientgo.objects._defaults import was_given
from pyclientgo.objects._dumps import has_mask, warn_of_masks, without_dumped_nulls
from pyclientgo.objects._encoder import ABSENT, Encoder, bounded_depth, to_wire
from pyclientgo.objects._field_selector import as_field_selector, fields_may_match, terms_of
from pyclientgo.objects._fields import (
    ModelField,
    Path,
    alternatives,
    dotted,
    fields_of,
    is_model,
    letters_of,
)
from pyclientgo.objects._json import LISTS, Json, same
from pyclientgo.objects._keys import version_reached
from pyclientgo.objects._label_selector import as_label_selector, requirements_of
from pyclientgo.objects._model import is_official, wire_name
from pyclientgo.objects._model_values import SECRETS, field_values
from pyclientgo.objects._names import is_dns_label, is_dns_subdomain, is_qualified_name
from pyclientgo.objects._object import (
    body_of,
    controller_reference_to,
    key_of,
    plain_object,
    record_of,
)
from pyclientgo.objects._official import OFFICIAL_KINDS
from pyclientgo.objects._origins import origin_of
from pyclientgo.objects._patch_encoder import PatchEncoder
from pyclientgo.objects._record import Format, Header, Record, make_record, read_header, read_kind
from pyclientgo.objects._resource import T_co, official_model, typed_resource

__all__ = [
    "ABSENT",
    "LISTS",
    "OFFICIAL_KINDS",
    "SECRETS",
    "Compressor",
    "Encoder",
    "Format",
    "Header",
    "Json",
    "ModelField",
    "PatchEncoder",
    "Path",
    "Record",
    "T_co",
    "alternatives",
    "as_field_selector",
    "as_label_selector",
    "body_of",
    "bounded_depth",
    "controller_reference_to",
    "dotted",
    "field_values",
    "fields_may_match",
    "fields_of",
    "has_mask",
    "is_dns_label",
    "is_dns_subdomain",
    "is_model",
    "is_official",
    "is_qualified_name",
    "key_of",
    "letters_of",
    "make_record",
    "official_model",
    "origin_of",
    "plain_object",
    "raw_json",
    "read_header",
    "read_kind",
    "record_of",
    "requirements_of",
    "same",
    "terms_of",
    "to_wire",
    "typed_resource",
    "version_reached",
    "warn_of_masks",
    "was_given",
    "wire_name",
    "without_dumped_nulls",
]
