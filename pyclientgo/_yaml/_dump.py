"""Writing YAML that kubectl reads back unchanged."""

import yaml

from pyclientgo._yaml._scalars import STANDARD_TAG, unquoted


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Quote any string that kubectl would read as another type.

        PyYAML would leave "y", "089" and "1e3" unquoted, because it reads them as strings itself.
        """
        style = None if isinstance(unquoted(text), str) else "'"
        return self.represent_scalar(f"{STANDARD_TAG}str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(value: object) -> str:
    """Return `value` as one YAML document. Keys keep their order."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False)
