"""Writing YAML that kubectl reads back unchanged."""

import yaml

from pyclientgo._yaml._scalars import STANDARD_TAG, unquoted


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """PyYAML would leave "y", "089" and "1e3" unquoted, since to it they are text anyway."""
        style = None if isinstance(unquoted(text), str) else "'"
        return self.represent_scalar(f"{STANDARD_TAG}str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(value: object) -> str:
    """One document, with its keys in their order."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False)
