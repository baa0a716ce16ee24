"""Generating the source of a Python module that has the models and resources for some CRDs.

datamodel-code-generator writes the classes. A CRD is untrusted input, and the generator turns some
schema keywords into imports and calls. So no text from a CRD is passed to it. It gets numbered
placeholders instead, such as `name3x` and `text4x`. In its output, each placeholder is then
replaced by an identifier that we made, or by an escaped string literal. That is done in a single
pass, so a CRD's text is never mistaken for a placeholder.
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
from pyclientgo.manifests._class_plans import ClassPlan, FieldPlan, Planner, TypePlan
from pyclientgo.manifests._served import Served, served_versions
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
    """Return the source of the module for these CRDs.

    Raises `ValueError` for a malformed CRD, and `ImportError` if the extra `codegen` is missing.
    """
    versions = served_versions(definitions)
    taken = set(identifiers.IMPORTED)
    top_names = _top_level_names(versions, taken)
    names: dict[ClassPlan, list[str]] = {}
    for _, group in groupby(versions, lambda each: (each.resource.group, each.resource.kind)):
        names |= _classes({top_names[each.resource][0]: each for each in group})
    _name_inner_classes(names, taken)
    aliases = [f"{other} = {name}\n" for name, *others in names.values() for other in others]
    resources = [
        f"{constant} = Resource(\n    {_literal(each.api_version)}, {_literal(each.kind)}, "
        f"model={model}, plural={_literal(each.plural)}, namespaced={each.namespaced}\n)\n"
        for each, (model, constant) in top_names.items()
    ]
    classes = _Module({found: name for found, (name, *_) in names.items()}).source()
    parts = (_HEADER, classes + "\n\n", "".join(aliases), "".join(resources))
    return "\n".join(filter(None, parts))


def _top_level_names(versions: list[Served], taken: set[str]) -> dict[Any, tuple[str, str]]:
    """Name each resource's model and constant, as in `Job` and `JOBS`. Adds them to `taken`."""
    kinds = Counter(each.resource.kind for each in versions if each.is_main)
    top_names = {}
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
        top_names[resource] = (found[0], found[1])
    return top_names


def _classes(versions: dict[str, Served]) -> dict[ClassPlan, list[str]]:
    """Plan the classes of one kind, and map each to a list for its names.

    Each class comes after the classes that it uses. Only the top-level ones are named here.
    """
    planner, roots = Planner(), {}
    for model, each in versions.items():
        try:
            roots[planner.root(each.schema, model)] = [model]
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the schema of {each.resource} is malformed: {error}") from None
    return {found: [] for found in planner.classes.values()} | roots


def _name_inner_classes(names: dict[ClassPlan, list[str]], taken: set[str]) -> None:
    """Name the nested classes. A class that is used under several field names gets several names.

    A name is the top-level model's name, plus as few of the last steps of the field's path as make
    it unique. For `spec.tasks[].policy` in a Job, we try `JobPolicy` and then `JobTaskPolicy`.
    Fields nearer to the top choose first, and at each depth the spec chooses before the status.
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
    """Runs the generator on placeholders, then puts the real names and texts into its output."""

    def __init__(self, names: dict[ClassPlan, str]) -> None:
        self._replacements: list[str] = []
        self._aliases: dict[str, str] = {}
        self._defaults: dict[str, str] = {}  # maps a field's placeholder to its default's
        self._imports = {"pyclientgo.Resource"}
        self._names = names
        self._classes = {found: self._placeholder("Name", name) for found, name in names.items()}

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
            # With the alias inside `Annotated`, type checkers still expect the Python name as the
            # constructor's argument.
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
        code = re.sub(r"\A(#.*\n)+", "", str(code))  # drop its header, which has a timestamp
        code = _OPTIONAL_FIELD.sub(lambda line: line[1] + self._defaults.pop(line[2], "None"), code)
        if self._defaults:
            raise ValueError("this version of datamodel-code-generator cannot be given defaults")
        return _PLACEHOLDER.sub(self._substitute, code).strip()

    def _placeholder(self, prefix: str, text: str) -> str:
        self._replacements.append(text)
        return f"{prefix}{len(self._replacements) - 1}x"

    def _substitute(self, match: re.Match[str]) -> str:
        docstring, text, name = match.groups()
        replacement = self._replacements[int(docstring or text or name)]
        return (
            _docstring(replacement) if docstring else _literal(replacement) if text else replacement
        )

    def _class(self, found: ClassPlan) -> Schema:
        names = identifiers.field_names([each.key for each in found.fields])
        schema: Schema = {"type": "object", "properties": {}, "required": []}
        for each in found.fields:
            name = names[each.key]
            key = self._placeholder("name", name)
            if each.default is not None:
                default = self._default(each.type, json.loads(each.default))
                self._defaults[key] = self._placeholder("name", default)
            # A field needs an explicit alias if `Model` would derive the wrong key. It also needs
            # one if pydantic's spelling, which `Model` reads too, is the key of another field.
            if wire_name(name) != each.key or to_camel(name) in names.keys() - {each.key}:
                alias = self._placeholder("text", each.key)
                self._aliases[alias], key = key, alias
            schema["properties"][key] = self._field(each)
            schema["required"] += [key] * each.required
        if found.description.strip():
            schema["description"] = self._placeholder("text", found.description)
        return schema | ({"additionalProperties": True} if found.is_open else {})

    def _field(self, each: FieldPlan) -> Schema:
        # An optional field accepts None anyway.
        schema = self._type(replace(each.type, nullable=False))
        schema = schema | {key: self._value(value) for key, value in each.checks}
        if each.description:
            schema["description"] = self._placeholder("text", each.description)
        return schema

    def _type(self, kind: TypePlan) -> Schema:
        schema = _FIXED_TYPES.get(kind.name, {"type": kind.name})
        if isinstance(kind.inner, ClassPlan):
            schema = {"$ref": f"#/$defs/{self._classes[kind.inner]}"}
        elif kind.inner and kind.name == "array":
            schema = schema | {"items": self._type(kind.inner)}
        elif kind.inner:
            schema = {"type": "object", "additionalProperties": self._type(kind.inner) or True}
        elif kind.choices:
            schema = schema | {"enum": [self._value(choice) for choice in kind.choices]}
        return {"anyOf": [schema, {"type": "null"}]} if kind.nullable else schema

    def _default(self, kind: TypePlan, value: Any) -> str:
        """The source of a field's default. Lists, dicts, models and times get a default factory."""
        source = self._expression(kind, value)
        if kind.name != "time" and not isinstance(value, list | dict):
            return source
        self._imports.add("pydantic.Field")
        # Without `validate_default`, mypy takes a list of literals for a list of any text.
        return f"Field(default_factory=lambda: {source}, validate_default=True)"

    def _expression(self, kind: "TypePlan | ClassPlan | None", value: Any) -> str:
        """The source of an expression for a JSON value, converted to the field's type."""
        name, inner = (kind.name, kind.inner) if isinstance(kind, TypePlan) else ("any", None)
        if isinstance(value, dict) and name in ("class", "metadata"):
            model = self._names[inner] if isinstance(inner, ClassPlan) else "V1ObjectMeta"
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
        return self._placeholder("text", value) if isinstance(value, str) else value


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
    """Escape backslashes and invisible characters, such as those that change the text direction."""
    return "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)
