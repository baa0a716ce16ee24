"""The library's only YAML loader. It returns the same JSON values as kubectl gets from the text.

PyYAML, normally with libyaml, parses only the syntax. This package builds the values. PyYAML's own
loaders differ from kubectl on scalars and merge keys, and they do not limit nesting or the
expansion of aliases.
"""

from pyclientgo._yaml._documents import MAX_DEPTH, TOO_DEEP, Document, YamlError, load, parse
from pyclientgo._yaml._dump import dump
from pyclientgo._yaml._scalars import json_number

__all__ = ["MAX_DEPTH", "TOO_DEEP", "Document", "YamlError", "dump", "json_number", "load", "parse"]
