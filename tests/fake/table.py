"""Derives `builtin.json`, the table of built-in kinds for `FakeCluster`, from a real API server.

To follow another version of Kubernetes, run `python -m tests.fake.table`.

Discovery and OpenAPI supply nearly everything. They do not say which fields are omitted when they
are "", 0 or false, or which absent fields are written as null. To find that out, an object full of
such values is sent for each kind. The server refuses the object, but first writes its decoded form
to the audit log, which we read.
"""

import json
import tempfile
from contextlib import suppress
from itertools import product
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pyclientgo.testing import ControlPlane, ControlPlaneError, eventually
from pyclientgo.testing._fake._shapes import BuiltinKind, Shape

TABLE = Path(__file__).parents[2] / "pyclientgo" / "testing" / "_fake" / "builtin.json"
ZEROS = {"string": "", "int32": 0, "integer": 0, "number": 0, "boolean": False}
SPECIAL = {
    "api.resource.Quantity": "quantity",
    "util.intstr.IntOrString": "int32-or-string",
    "meta.v1.MicroTime": "microtime",
    "meta.v1.Time": "time",
    "apiextensions.v1.JSONSchemaProps": "any",
}
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Request", "verbs": ["create"]}],
}


def short(name):
    return ".".join(name.split(".")[-3:])


class Deriver:
    def __init__(self, plane):
        self.call = plane._admin.call
        self.schemas, self.kinds, self.shapes = {}, {}, {}
        for path in sorted(self.call("GET", "/openapi/v3")["paths"]):
            if path == "api/v1" or (path.startswith("apis/") and path.count("/") == 2):
                self.read_group(path)

    def read_group(self, path):
        api_version = path.partition("/")[2]
        group, _, version = api_version.rpartition("/")
        names = {}
        for name, schema in self.call("GET", f"/openapi/v3/{path}")["components"][
            "schemas"
        ].items():
            self.schemas[short(name)] = schema
            for gvk in schema.get("x-kubernetes-group-version-kind", ()):
                names[gvk["group"], gvk["version"], gvk["kind"]] = short(name)
        entries = self.call("GET", f"/{path}")["resources"]
        for entry in (entry for entry in entries if "/" not in entry["name"]):
            prefix = f"{entry['name']}/"
            below = [
                e["name"].removeprefix(prefix) for e in entries if e["name"].startswith(prefix)
            ]
            self.kinds[f"{api_version} {entry['kind']}"] = BuiltinKind(
                self.refer(names[group, version, entry["kind"]]),
                entry["name"],
                entry["namespaced"],
                None if "deletecollection" in entry["verbs"] else tuple(sorted(entry["verbs"])),
                tuple(sorted(below)),
            )

    def refer(self, name):
        schema = self.schemas[name]
        if name in SPECIAL or "properties" not in schema:
            return SPECIAL.get(name, "any")
        if name not in self.shapes:
            properties = schema["properties"]
            lists = [f for f in schema.get("required", ()) if properties[f].get("type") == "array"]
            defaults = {f: part["default"] for f, part in properties.items() if "default" in part}
            fields = {field: self.shape(part) for field, part in properties.items()}
            # The core group rounds its resource lists to thousandths, which OpenAPI does not show.
            if name.startswith("core."):
                fields |= {f: "{}milliquantity" for f in fields if fields[f] == "{}quantity"}
            self.shapes[name] = Shape(
                "object",
                fields,
                defaults | dict.fromkeys(lists),
                merge=schema.get("x-kubernetes-map-type", ""),
            )
        return name

    def shape(self, schema):
        patch = schema.get("x-kubernetes-patch-strategy", "").replace("retainKeys", "").strip(",")
        merge = schema.get("x-kubernetes-map-type", "")
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            name = self.refer(short(reference))
            if not (merge or patch) or name not in self.shapes:
                return name
            return replace(self.shapes[name], merge=merge or self.shapes[name].merge, patch=patch)
        if schema["type"] in ZEROS:
            return {"byte": "bytes", "int32": "int32"}.get(schema.get("format"), schema["type"])
        is_list = schema["type"] == "array"
        items = self.shape(schema["items" if is_list else "additionalProperties"])
        if is_list:
            merge = schema.get("x-kubernetes-list-type", "").replace("atomic", "")
        if not (merge or patch):
            return ("[]" if is_list else "{}") + items
        return Shape(
            schema["type"],
            items=items,
            merge=merge,
            keys=tuple(schema.get("x-kubernetes-list-map-keys", ())),
            patch=patch,
            patch_key=schema.get("x-kubernetes-patch-merge-key", ""),
            omit_empty=True,
        )

    def expand(self, shape):
        if isinstance(shape, Shape):
            return shape
        if shape.startswith("[]"):
            return Shape("array", items=shape[2:])
        return self.shapes.get(shape) or Shape(shape)

    def zeros(self, shape, with_items):
        shape = self.expand(shape)
        if shape.type == "array":
            is_filled = with_items and self.expand(shape.items).fields
            return [self.zeros(shape.items, with_items)] if is_filled else None
        fields = {name: self.zeros(part, with_items) for name, part in shape.fields.items()}
        return fields or ZEROS.get(shape.type)

    def walk(self, shape, value):
        """Yield each declared field in `value` as its parent's shape, its parent, and its name."""
        shape = self.expand(shape)
        if shape.type == "array" and value:
            yield from self.walk(shape.items, value[0])
        for name, part in shape.fields.items() if isinstance(value, dict) else ():
            yield shape, value, name
            yield from self.walk(part, value.get(name))

    def mark_omitted(self, audit_log):
        sent = []
        for (name, kind), with_items in product(self.kinds.items(), (True, False)):
            if "create" in (kind.verbs or ["create"]):
                sent.append(body := self.zeros(kind.shape, with_items))
                body["apiVersion"], body["kind"] = api_version, _ = name.split()
                body["metadata"]["name"] = "zeros"
                root = "/apis" if "/" in api_version else "/api"
                scope = "/namespaces/default" if kind.namespaced else ""
                with suppress(ControlPlaneError):
                    self.call("POST", f"{root}/{api_version}{scope}/{kind.plural}?dryRun=All", body)

        def logged():
            lines = audit_log.read_text().split("\n")[:-1]
            events = [e for e in map(json.loads, lines) if e["requestURI"].endswith("dryRun=All")]
            return len(events) == len(sent) and [event["requestObject"] for event in events]

        scalars, kept = [], set()
        for body in eventually(logged):
            kind = self.kinds[f"{body['apiVersion']} {body['kind']}"]
            for shape, holder, name in self.walk(kind.shape, body):
                if name in holder and holder[name] is None:
                    shape.defaults[name] = None
                if isinstance(type := shape.fields[name], str) and type in ZEROS:
                    scalars.append((shape.fields, name, type))
                    if holder.get(name) == ZEROS[type]:
                        kept.add((id(shape.fields), name))
        for fields, name, type in scalars:
            if (id(fields), name) not in kept:
                fields[name] = f"{type}?"


def derive():
    """Return the text of the table, with one line for each kind and shape."""
    with tempfile.TemporaryDirectory() as folder:
        policy, log = Path(folder, "policy.json"), Path(folder, "audit.log")
        policy.write_text(json.dumps(AUDIT_POLICY))
        flags = [f"--audit-policy-file={policy}", f"--audit-log-path={log}"]
        with ControlPlane(apiserver_args=flags) as plane:
            deriver, version = Deriver(plane), "{}.{}".format(*plane.version)
            deriver.mark_omitted(log)

    def rows(table):
        lines = (f'"{name}":{msgspec.json.encode(table[name]).decode()}' for name in sorted(table))
        return "{\n" + ",\n".join(lines) + "\n}"

    kinds, shapes = rows(deriver.kinds), rows(deriver.shapes)
    return f'{{"version":"{version}",\n"kinds":{kinds},\n"shapes":{shapes}}}\n'


if __name__ == "__main__":
    TABLE.write_text(derive())
