"""The project's one YAML loader. It gives the JSON values that kubectl gets from the same text.

libyaml, through PyYAML, reads the syntax. Everything after that is done here, because PyYAML
gives scalars and merge keys other meanings, and sets no limit on nesting or aliases.
"""

from pyclientgo._yaml._documents import MAX_DEPTH, TOO_DEEP, Document, YamlError, load, parse
from pyclientgo._yaml._dump import dump
from pyclientgo._yaml._scalars import json_number

__all__ = ["MAX_DEPTH", "TOO_DEEP", "Document", "YamlError", "dump", "json_number", "load", "parse"]
