"""Deletes objects, with preconditions, grace periods, finalizers and evictions."""

from datetime import datetime, timedelta

from pyclientgo.objects import LabelSelector
from pyclientgo.testing._fake import _builtin, _refusals
from pyclientgo.testing._fake._decoding import timestamp
from pyclientgo.testing._fake._fields import dig
from pyclientgo.testing._fake._shapes import Json
from pyclientgo.testing._fake._writes import Write

_FINALIZERS = {"Background": None, "Foreground": "foregroundDeletion", "Orphan": "orphan"}
_FINISHED = ("Succeeded", "Failed")
_SUCCESS = {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success"}


def delete(write: Write, options: Json) -> Json:
    """Delete an object, or mark it for deletion, and return the response's body.

    That is the object if it is only marked. If it is removed, most kinds return a Status.
    """
    kind, live = write.kind, _live(write, options)
    if kind.builtin == "CustomResourceDefinition":
        raise _refusals.unsupported("delete a CustomResourceDefinition")
    old = live["metadata"]
    metadata = dict(old)
    grace = _grace_period(write, live, options)
    if (earlier := old.get("deletionGracePeriodSeconds")) is not None:
        if 0 < earlier <= options.get("gracePeriodSeconds", earlier):
            return live
        grace = options["gracePeriodSeconds"] if earlier else 0
        began = datetime.fromisoformat(old["deletionTimestamp"]) - timedelta(seconds=earlier)
    else:
        began = write.now
        if "generation" in old:
            metadata["generation"] += 1
    metadata["deletionTimestamp"] = timestamp(began + timedelta(seconds=grace))
    metadata["deletionGracePeriodSeconds"] = grace
    metadata.pop("finalizers", None)
    if finalizers := _finalizers(write, old.get("finalizers", []), options):
        metadata["finalizers"] = finalizers
    marked = live | {"metadata": metadata}

    if kind.builtin == "Namespace":  # a Namespace stays until a controller has emptied it
        del metadata["deletionGracePeriodSeconds"]
        if "deletionTimestamp" in old:
            return live
        return write.store(marked | {"status": live["status"] | {"phase": "Terminating"}})
    if finalizers or (kind.builtin == "Pod" and earlier != 0):  # a Pod is always marked first
        live = write.store(marked)
    if finalizers or grace:
        return live
    gone = write.remove(live)
    if kind.builtin in _builtin.DELETE_RETURNS_OBJECT:
        return gone
    details = {"name": write.name, "group": kind.group, "kind": kind.plural, "uid": old["uid"]}
    return _SUCCESS | {"details": details}


def evict(write: Write, options: Json) -> Json:
    pod = _live(write, options)
    phase = pod["status"].get("phase")
    if phase not in (*_FINISHED, "Pending") and "deletionTimestamp" not in pod["metadata"]:
        _refuse_if_budgeted(write, pod)
    conditions = pod["status"].get("conditions", [])
    if all(condition["type"] != "DisruptionTarget" for condition in conditions):
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "EvictionByEvictionAPI",
            "message": "Eviction API: evicting",
            "lastTransitionTime": timestamp(write.now),
        }
        write.store(pod | {"status": pod["status"] | {"conditions": [*conditions, condition]}})
    delete(write, options | {"preconditions": {}})
    return _SUCCESS | {"code": 201}


def _live(write: Write, options: Json) -> Json:
    if options.get("propagationPolicy", "Background") not in _FINALIZERS:
        why = f"supported values: {', '.join(_FINALIZERS)}"
        raise _refusals.invalid("propagationPolicy", why, "FieldValueNotSupported")
    live = write.live()
    for name, wanted in options.get("preconditions", {}).items():
        if (found := live["metadata"][name]) != wanted:
            raise write.conflict(f"the {name} in the precondition is {wanted}, not {found}")
    return live


def _grace_period(write: Write, live: Json, options: Json) -> int:
    """Return the grace period in seconds, which is 0 except for a Pod that may be running.

    There is no kubelet, so such a Pod stays until it is deleted again with a grace period of 0.
    """
    if write.kind.builtin != "Pod":
        return 0
    if not dig(live, "spec", "nodeName") or dig(live, "status", "phase") in _FINISHED:
        return 0
    return int(options.get("gracePeriodSeconds", live["spec"]["terminationGracePeriodSeconds"]))


def _finalizers(write: Write, present: list[str], options: Json) -> list[str]:
    """Return the finalizers, adjusted for the propagation policy.

    `orphan` or `foregroundDeletion` tells the garbage collector what to do with the dependents.
    """
    if write.kind.builtin in _builtin.IGNORES_PROPAGATION:
        return present
    own = [name for name in present if name not in _FINALIZERS.values()]
    if "propagationPolicy" in options:
        wanted = _FINALIZERS[options["propagationPolicy"]]
    elif own == present and write.kind.builtin in _builtin.ORPHANS_BY_DEFAULT:
        wanted = "orphan"
    else:
        return present
    result = [*own, wanted] if wanted else own
    return present if set(result) == set(present) else result


def _refuse_if_budgeted(write: Write, pod: Json) -> None:
    budgets = write.storage.snapshot(("policy", "PodDisruptionBudget"), write.storage.version)
    for key, budget in budgets.items():
        selector = LabelSelector.from_spec(dig(budget, "spec", "selector"))
        if key.startswith(f"{write.namespace}/") and selector.matches(
            pod["metadata"].get("labels", {})
        ):
            advice = "leave the budget out, and inject EvictionBlocked with fail()"
            raise _refusals.unsupported(f"weigh an eviction against the budget {key}", advice)
