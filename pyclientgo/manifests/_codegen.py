"""The source of a module with the models and the resources of some CRDs.

No text from a CRD reaches datamodel-code-generator. It is given numbered placeholders, and in its
output each is replaced, once, by a name of our making or by an escaped literal.
"""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic.alias_generators import to_camel

from pyclientgo.manifests import _identifiers as identifiers
from pyclientgo.manifests._served import Served, served_versions
from pyclientgo.manifests._shapes import Class, Member, Shapes, Type
from pyclientgo.manifests._structural import Schema
from pyclientgo.objects._internal import wire_name

_HEADER = '''"""Generated from CRDs by `python -m pyclientgo models`. Do not edit."""

# ruff: noqa
# fmt: off
'''
_PLACEHOLDER = re.compile(r'''"""\s*text(\d+)x\s*"""|['"]text(\d+)x['"]|\b[Nn]ame(\d+)x\b''')
_OPTIONAL_FIELD = re.compile(r"^( +(name\d+x): .* = )None$", re.MULTILINE)
_WIDTH = 96
_FIXED_TYPES: dict[str, Schema] = {
    "any": {},
    "int-or-string": {"type": ["integer", "string"]},
    "time": {"type": "string", "format": "date-time"},
    "metadata": {"type": "object", "customTypePath": "kubernetes.client.V1ObjectMeta"},
}


def module_source(definitions: Iterable[Mapping[str, Any]]) -> str:
    """Raises `ValueError` for a malformed CRD, and `ImportError` without the extra `codegen`."""
    versions = served_versions(definitions)
    taken = set(identifiers.IMPORTED)
    titles = _titles(versions, taken)
    names: dict[Class, list[str]] = {}
    for _, group in groupby(versions, lambda each: (each.resource.group, each.resource.kind)):
        names |= _classes({titles[each.resource][0]: each for each in group})
    _name_inner_classes(names, taken)
    aliases = [f"{other} = {name}\n" for name, *others in names.values() for other in others]
    resources = [
        f"{constant} = Resource(\n    {_literal(each.api_version)}, {_literal(each.kind)}, "
        f"model={model}, plural={_literal(each.plural)}, namespaced={each.namespaced}\n)\n"
        for each, (model, constant) in titles.items()
    ]
    classes = _Module({found: name for found, (name, *_) in names.items()}).source()
    parts = (_HEADER, classes + "\n\n", "".join(aliases), "".join(resources))
    return "\n".join(filter(None, parts))


def _titles(versions: list[Served], taken: set[str]) -> dict[Any, tuple[str, str]]:
    """The names of each resource's model and constant, which are added to `taken`."""
    kinds = Counter(each.resource.kind for each in versions if each.is_main)
    titles = {}
    for each in versions:
        resource = each.resource
        group = identifiers.pascal(resource.group.split(".")[0]) * (kinds[resource.kind] > 1)
        version = identifiers.pascal(resource.version) * (not each.is_main)
        plural = identifiers.constant(resource.kind, str(resource.plural))
        model = f"{group}{identifiers.pascal(resource.kind)}{version}"
        constant = "_".join(filter(None, (group, plural, version))).upper()
        found = []
        for name in (model, constant):
            name = name if name[0].isalpha() else f"X{name}"
            found.append(identifiers.first_free([name, f"{name}_"], taken))
            taken.add(found[-1])
        titles[resource] = (found[0], found[1])
    return titles


def _classes(versions: dict[str, Served]) -> dict[Class, list[str]]:
    """The classes of one kind, each after those that it uses. Only the top ones have a name yet."""
    shapes, roots = Shapes(), {}
    for model, each in versions.items():
        try:
            roots[shapes.root(each.schema, model)] = [model]
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the schema of {each.resource} is malformed: {error}") from None
    return {found: [] for found in shapes.classes.values()} | roots


def _name_inner_classes(names: dict[Class, list[str]], taken: set[str]) -> None:
    """A class gets a name for each field that has it: the kind's, and as few fields' as will do.

    The fields nearest to the top choose first, and those of a spec before those of a status.
    """
    uses = [(path, found) for found in names for path in found.paths]
    named = set()
    for (model, *keys), found in sorted(uses, key=lambda use: (len(use[0]), use[0][1] != "spec")):
        if (found, keys[-1]) not in named:
            named.add((found, keys[-1]))
            parts = [identifiers.pascal(key) or "Field" for key in keys]
            candidates = (model.rstrip("_") + "".join(parts[at:]) for at in range(len(parts))[::-1])
            names[found].append(identifiers.first_free(candidates, taken))
            taken.add(names[found][-1])


class _Module:
    """Has the generator write the classes, with placeholders for all names and texts."""

    def __init__(self, names: dict[Class, str]) -> None:
        self._held: list[str] = []
        self._aliases: dict[str, str] = {}
        self._defaults: dict[str, str] = {}  # from a field's placeholder to its default's
        self._imports = {"pyclientgo.Resource"}
        self._names = names
        self._classes = {found: self._hold("Name", name) for found, name in names.items()}

    def source(self) -> str:
        import datamodel_code_generator as generator

        definitions = {name: self._class(found) for found, name in self._classes.items()}
        code = generator.generate(
            json.dumps({"$defs": definitions}),
            input_file_type=generator.InputFileType.JsonSchema,
            output_model_type=generator.DataModelType.PydanticV2BaseModel,
            target_python_version=generator.PythonVersion.PY_311,
            base_class="pyclientgo.Model",
            additional_imports=sorted(self._imports),
            aliases=self._aliases,
            skip_root_model=True,
            enum_field_as_literal=generator.LiteralType.All,
            # In `Annotated`, an alias does not become the name that type checkers want.
            use_annotated=True,
            field_constraints=True,
            strict_nullable=True,
            keep_null_of_nullable_items=True,
            use_typed_nullable_map_values=True,
            use_schema_description=True,
            use_field_description=True,
            disable_future_imports=True,
            formatters=[],
        )
        code = re.sub(r"\A(#.*\n)+", "", str(code))  # its own header holds the time
        code = _OPTIONAL_FIELD.sub(lambda line: line[1] + self._defaults.pop(line[2], "None"), code)
        if self._defaults:
            raise ValueError("this version of datamodel-code-generator cannot be given defaults")
        return _PLACEHOLDER.sub(self._release, code).strip()

    def _hold(self, prefix: str, text: str) -> str:
        self._held.append(text)
        return f"{prefix}{len(self._held) - 1}x"

    def _release(self, match: re.Match[str]) -> str:
        docstring, text, name = match.groups()
        held = self._held[int(docstring or text or name)]
        return _docstring(held) if docstring else _literal(held) if text else held

    def _class(self, found: Class) -> Schema:
        names = identifiers.field_names([each.key for each in found.members])
        schema: Schema = {"type": "object", "properties": {}, "required": []}
        for each in found.members:
            name = names[each.key]
            key = self._hold("name", name)
            if each.default is not None:
                default = self._default(each.type, json.loads(each.default))
                self._defaults[key] = self._hold("name", default)
            # A `Model` also reads a field under pydantic's spelling, which may be another's key.
            if wire_name(name) != each.key or to_camel(name) in names.keys() - {each.key}:
                alias = self._hold("text", each.key)
                self._aliases[alias], key = key, alias
            schema["properties"][key] = self._member(each)
            schema["required"] += [key] * each.required
        if found.description.strip():
            schema["description"] = self._hold("text", found.description)
        return schema | ({"additionalProperties": True} if found.is_open else {})

    def _member(self, each: Member) -> Schema:
        schema = self._type(replace(each.type, nullable=False))  # any optional field takes None
        schema = schema | {key: self._value(value) for key, value in each.checks}
        if each.description:
            schema["description"] = self._hold("text", each.description)
        return schema

    def _type(self, kind: Type) -> Schema:
        schema = _FIXED_TYPES.get(kind.name, {"type": kind.name})
        if isinstance(kind.inner, Class):
            schema = {"$ref": f"#/$defs/{self._classes[kind.inner]}"}
        elif kind.inner and kind.name == "array":
            schema = schema | {"items": self._type(kind.inner)}
        elif kind.inner:
            schema = {"type": "object", "additionalProperties": self._type(kind.inner) or True}
        elif kind.choices:
            schema = schema | {"enum": [self._value(choice) for choice in kind.choices]}
        return {"anyOf": [schema, {"type": "null"}]} if kind.nullable else schema

    def _default(self, kind: Type, value: Any) -> str:
        """Unless it is a plain value, each model gets its own, built when it is needed."""
        source = self._expression(kind, value)
        if kind.name != "time" and not isinstance(value, list | dict):
            return source
        self._imports.add("pydantic.Field")
        # Without `validate_default`, mypy takes a list of literals for a list of any text.
        return f"Field(default_factory=lambda: {source}, validate_default=True)"

    def _expression(self, kind: "Type | Class | None", value: Any) -> str:
        """The source of a JSON value, as a field of this type holds it."""
        name, inner = (kind.name, kind.inner) if isinstance(kind, Type) else ("any", None)
        if isinstance(value, dict) and name in ("class", "metadata"):
            model = self._names[inner] if isinstance(inner, Class) else "V1ObjectMeta"
            return f"{model}.model_validate({self._expression(None, value)})"
        if isinstance(value, dict):
            pairs = (f"{_literal(k)}: {self._expression(inner, v)}" for k, v in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(self._expression(inner, item) for item in value) + "]"
        if isinstance(value, str) and name == "time":
            self._imports.add("datetime.datetime")
            return f"datetime.fromisoformat({_literal(value.upper())})"
        return _literal(value) if isinstance(value, str) else repr(value)

    def _value(self, value: Any) -> Any:
        return self._hold("text", value) if isinstance(value, str) else value


def _literal(text: str | None) -> str:
    return '"' + _escaped(text or "").replace('"', '\\"') + '"'


def _docstring(text: str) -> str:
    lines = [_escaped(line.expandtabs().rstrip()) for line in text.strip().split("\n")]
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    wrapped = [part for line in lines for part in textwrap.wrap(line, _WIDTH, **options) or [""]]
    body = re.sub(r'"(?="|\Z)', r'\\"', "\n".join(wrapped))
    if not wrapped[1:]:
        return f'"""{body}"""'
    return '"""' + textwrap.indent(body, "    ").lstrip() + '\n    """'


def _escaped(text: str) -> str:
    """With escapes for backslashes, and for what cannot be seen, such as a change of direction."""
    return "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)
