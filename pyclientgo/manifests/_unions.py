"""Merging the schemas of a union's members, such as `Disk | Bucket`, into one schema.

A CRD must give each value one type and declare each field once. It may use `anyOf`, but only for
checks such as `required`, and not to declare types or fields. So the merged schema declares the
fields of all members, and an `anyOf` holds the checks of each member. CEL rules could do the same,
but they would count against the server's cost limit, and `anyOf` does not.
"""

import json

from pyclientgo.manifests._patterns import literal
from pyclientgo.manifests._rules import cel_name
from pyclientgo.manifests._structural import (
    IMMUTABLE,
    INT_OR_STRING,
    KEY_PATTERN,
    LIST_KEYS,
    LIST_TYPE,
    PRESERVE,
    RULES,
    Inexpressible,
    Schema,
    distinct,
    type_of,
)

_NUMBER_CHECKS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_TEXT_CHECKS = ("minLength", "maxLength", "pattern")
_SIZE_CHECKS = ("minItems", "maxItems", "minProperties", "maxProperties")
_CHECKS = (*_NUMBER_CHECKS, *_TEXT_CHECKS, *_SIZE_CHECKS, "enum", "format", "required")
_CHECKS_AND_LOGIC = (*_CHECKS, "anyOf", "allOf")
_MARKS = (RULES, IMMUTABLE, LIST_TYPE, LIST_KEYS)
_EITHER_TYPE = [{"type": "integer"}, {"type": "string"}]


def union(members: list[Schema]) -> Schema:
    """Return a schema that accepts whatever any member accepts. Raises `Inexpressible`."""
    members = distinct(members)
    first, *others = members
    if not others:
        return first
    types = set(map(type_of, members))
    if "any" in types:
        merged: Schema = {PRESERVE: True}
    elif types == {"object"}:
        merged = _objects(members)
    elif types == {"array"}:
        merged = {"type": "array", "items": union([member["items"] for member in members])}
        merged |= _either([_checks(member, merged) for member in members])
    elif types == {"integer", "number"}:
        whole = [{"multipleOf": 1} | m if m["type"] == "integer" else m for m in members]
        merged = {"type": "number"} | _either([_checks(member) for member in whole])
    elif types <= {"integer", "string", "int-or-string"} and types not in ({"integer"}, {"string"}):
        merged = _int_or_string(members)
    elif len(types) == 1:
        merged = {"type": first["type"]} | _either([_checks(member) for member in members])
    else:
        raise Inexpressible(
            f"it may be {' or '.join(sorted(types))}, but a field of a CRD has one type, or is an "
            "integer or a string: use two fields, or Any"
        )
    if any(member.get("nullable") for member in members):
        merged["nullable"] = True
    for key in (*_MARKS, "default", "description", KEY_PATTERN):
        if key in first and all(other.get(key) == first[key] for other in others):
            merged[key] = first[key]
        elif key == RULES and (tag := _tag(members)) and any(RULES in m for m in members):
            merged[RULES] = [_guarded(rule, tag, m) for m in members for rule in m.get(RULES, ())]
        elif key in _MARKS[:3] and any(key in member for member in members):
            raise Inexpressible(
                "the members of a union differ here in a Rule, Immutable, Keyed or set: "
                "declare it alike in all of them, or put a Rule on the tagged model"
            )
    return merged


def _objects(members: list[Schema]) -> Schema:
    merged: Schema = {"type": "object"}
    if maps := [m["additionalProperties"] for m in members if "additionalProperties" in m]:
        if len(maps) < len(members):
            raise Inexpressible("it may be a map or a model, which a CRD cannot mix")
        merged["additionalProperties"] = union(maps)
    properties = [member.get("properties", {}) for member in members]
    for key in distinct([key for each in properties for key in each]):
        having = [each[key] for each in properties if key in each]
        try:
            field = dict(union(having))
        except Inexpressible as error:
            error.path.insert(0, key)
            raise
        if len(having) < len(members):
            field.pop("default", None)  # the server would apply it to the other members too
        merged.setdefault("properties", {})[key] = field
    if any(PRESERVE in member for member in members):
        merged[PRESERVE] = True
    required = [member.get("required", []) for member in members]
    if common := [key for key in required[0] if all(key in each for each in required)]:
        merged["required"] = common
    branches = [_checks(member, merged) for member in members]
    if (tag := _tag(members)) is None:
        return merged | _either(branches)
    # The members have a tag, so we write "these checks pass, or the tag is a different one" for
    # each. The server's error is then about the member that the user meant.
    for branch in branches:
        tagged = {"properties": {tag: branch["properties"].pop(tag)}}
        if checks := {key: value for key, value in branch.items() if value}:
            merged.setdefault("allOf", []).append({"anyOf": [checks, {"not": tagged}]})
    return merged


def _checks(schema: Schema, merged: Schema | None = None) -> Schema:
    """The checks in `schema` that are not already in `merged`, the union that it is a member of."""
    merged = merged or {}
    checks = {k: schema[k] for k in _CHECKS_AND_LOGIC if k in schema and schema[k] != merged.get(k)}
    if checks.get("anyOf") == _EITHER_TYPE:
        del checks["anyOf"]
    if type_of(merged) == "int-or-string" and type_of(schema) != "int-or-string":
        # A branch of `anyOf` may not name a type. To rule out the other type, we give it bounds
        # that no value of that type can meet.
        no_text, no_number = {"minLength": 1, "maxLength": 0}, {"minimum": 1, "maximum": 0}
        checks |= no_text if type_of(schema) == "integer" else no_number
    if "items" in schema and (items := _checks(schema["items"], merged.get("items"))):
        checks["items"] = items
    own = schema.get("properties", {})
    for key, field in merged.get("properties", {}).items():
        if key in own and (inner := _checks(own[key], field)):
            checks.setdefault("properties", {})[key] = inner
        elif key not in own and PRESERVE not in schema:  # refuse the fields of other members
            checks.setdefault("properties", {})[key] = {"not": {}}
    return checks


def _either(branches: list[Schema]) -> Schema:
    """A schema that passes if any one of these sets of checks passes."""
    branches = distinct(branches)
    if not all(branches):
        return {}
    if all(branch.keys() == {"enum"} for branch in branches):
        return {"enum": distinct([value for branch in branches for value in branch["enum"]])}
    return {"anyOf": branches} if branches[1:] else branches[0]


def _int_or_string(members: list[Schema]) -> Schema:
    """Merge members that are integers and strings.

    Bounds apply only to numbers, and patterns only to strings. So the checks for both types can
    stand side by side in one schema.
    """
    numbers: list[Schema] = []
    texts: list[Schema] = []
    for member in members:
        if type_of(member) == "integer" and "enum" in member:
            numbers += [{"minimum": value, "maximum": value} for value in member["enum"]]
        elif type_of(member) != "string":
            numbers.append({key: member[key] for key in _NUMBER_CHECKS if key in member})
        if type_of(member) == "string" and "enum" in member:
            texts.append({"pattern": f"^({'|'.join(map(literal, member['enum']))})$"})
        elif type_of(member) != "integer":
            texts.append({key: member[key] for key in _TEXT_CHECKS if key in member})
    merged = int_or_string()
    for checks in (_either(numbers), _either(texts)):
        merged |= {"allOf": [*merged.get("allOf", ()), checks]} if "anyOf" in checks else checks
    return merged


def int_or_string() -> Schema:
    return {"anyOf": [dict(each) for each in _EITHER_TYPE], INT_OR_STRING: True}


def _tag(members: list[Schema]) -> str | None:
    """The key of a required field whose value tells the members apart, or None if there is none."""
    for key in members[0].get("required", ()):
        if all(key in member.get("required", ()) for member in members):
            enums = [member["properties"][key].get("enum", []) for member in members]
            values = [value for each in enums for value in each]
            if all(enums) and values == distinct(values):
                return str(key)
    return None


def _guarded(rule: Schema, tag: str, member: Schema) -> Schema:
    """Rewrite a member's rule so that it applies only to objects that have that member's tag."""
    values = json.dumps(member["properties"][tag]["enum"], ensure_ascii=False)
    compares = "oldSelf" in rule["rule"] and not rule.get("optionalOldSelf")
    subjects = ("self", "oldSelf") if compares else ("self",)
    guards = "".join(f"!({subject}.{cel_name(tag)} in {values}) || " for subject in subjects)
    message = rule.get("message", f"failed rule: {rule['rule']}")
    return rule | {"rule": f"{guards}({rule['rule']}\n)", "message": message}
