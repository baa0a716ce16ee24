"""CustomResourceDefinitions that use every feature the fake supports, and small sample bodies."""

from pyclientgo import Resource

GROUP = "fake.example.com"
WIDGETS = Resource(f"{GROUP}/v1", "Widget")
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def an_object(extra=(), **properties):
    return {"type": "object", "properties": properties, **dict(extra)}


def keyed(key, **properties):
    return {
        "type": "array",
        "items": an_object({"required": [key]}, **{key: TEXT}, **properties),
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": [key],
    }


def definition(kind, schema, scope="Namespaced", **version):
    plural = f"{kind.lower()}s"
    version |= {"name": "v1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


_MAP = {"type": "object", "additionalProperties": TEXT}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
WIDGET_CRD = definition(
    "Widget",
    an_object(
        spec=an_object(
            size=NUMBER,
            colour=TEXT | {"default": "grey"},
            parts=keyed("name", weight=NUMBER, note=TEXT),
            tags={"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
            steps={"type": "array", "items": TEXT},
            selector=_MAP | {"x-kubernetes-map-type": "atomic"},
            limits=_MAP,
            free=ANYTHING,
        ),
        status=an_object(size=NUMBER, selector=TEXT, conditions=keyed("type", status=TEXT)),
    ),
    subresources={
        "status": {},
        "scale": {
            "specReplicasPath": ".spec.size",
            "statusReplicasPath": ".status.size",
            "labelSelectorPath": ".status.selector",
        },
    },
)
ODDS = Resource(f"{GROUP}/v1", "Odd")
ODD_CRD = definition(
    "Odd",
    an_object(
        maybe=TEXT | {"nullable": True},
        port={"x-kubernetes-int-or-string": True},
        ratio={"type": "number"},
        inner=an_object({"default": {}}, mode=TEXT | {"default": "on"}),
        child=ANYTHING | {"x-kubernetes-embedded-resource": True},
        mixed=an_object({"x-kubernetes-preserve-unknown-fields": True}, known=an_object(a=TEXT)),
        free=ANYTHING,
    ),
)
TASKS = Resource(f"{GROUP}/v1", "Task")
TASK_SCHEMA = an_object(
    spec=an_object(size=NUMBER),
    status=an_object({"default": {}}, phase=TEXT | {"default": "New"}, size=NUMBER),
)
TASK_CRD = definition(
    "Task",
    TASK_SCHEMA,
    subresources={"status": {}},
    selectableFields=[{"jsonPath": ".status.phase"}],
)
COUNTERS = Resource(f"{GROUP}/v1", "Counter")
_COUNTS = an_object(count=NUMBER | {"format": "int32"}, port={"x-kubernetes-int-or-string": True})
COUNTER_CRD = definition("Counter", an_object(spec=_COUNTS))
GIZMOS = Resource(f"{GROUP}/v1", "Gizmo")  # the fake gets no CRD for this kind, and must guess
GIZMO_CRD = definition("Gizmo", ANYTHING, subresources={"status": {}})
NOTES = Resource(f"{GROUP}/v1", "Note")  # it has no status subresource
NOTE_CRD = definition("Note", ANYTHING)
CRDS = [WIDGET_CRD, ODD_CRD, TASK_CRD, COUNTER_CRD, GIZMO_CRD, NOTE_CRD]


def named(name, labels=None, **rest):
    return {"metadata": {"name": name} | ({"labels": labels} if labels else {}), **rest}


def pod_spec(**rest):
    return {"containers": [{"name": "main", "image": "web:1"}], **rest}


def pod(name, labels=None, **spec):
    return named(name, labels, spec=pod_spec(**spec))


def workload_spec(**rest):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec()}
    return {"selector": {"matchLabels": {"app": "web"}}, "template": template, **rest}


def deployment(name, **spec):
    return named(name, spec=workload_spec(**spec))
