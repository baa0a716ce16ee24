"""Runs the same actions on a real server and on the fake, and compares all results."""

import json
from contextlib import suppress

from pyclientgo import Object, errors
from pyclientgo._cancel import Cancel
from pyclientgo.client._feed import Query
from pyclientgo.objects import FieldSelector, LabelSelector

# Fields that the real server defaults and the fake does not, in the bodies that these tests send.
DEFAULTED = {
    "dnsPolicy",
    "enableServiceLinks",
    "imagePullPolicy",
    "preemptionPolicy",
    "priority",
    "progressDeadlineSeconds",
    "qosClass",
    "restartPolicy",
    "revisionHistoryLimit",
    "schedulerName",
    "securityContext",
    "strategy",
    "terminationGracePeriodSeconds",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "tolerations",
}
TIMES = {"creationTimestamp", "deletionTimestamp"}


class Side:
    """One of the two clusters.

    To make results comparable, uids and resourceVersions are numbered in order of first appearance.
    """

    def __init__(self, client):
        self.client = client
        self.views = {}  # by name: every view that a verb has returned
        self._numbers = {}

    def outcome(self, action):
        try:
            result = action(self)
        except errors.ApiError as error:
            self.error = error
            contested = {c.field for c in error.causes if c.reason == "FieldManagerConflict"}
            return type(error).__name__, error.code, sorted(contested)
        except errors.UnknownKind:
            return "UnknownKind"
        if (
            isinstance(result, Object)
            and result.resource_version
            and result.resource.kind != "Scale"
        ):
            self.views.setdefault(result.name, []).append(result)
        return self.plain(result)

    def plain(self, value):
        if isinstance(value, list | tuple):
            return [self.plain(item) for item in value]
        if isinstance(value, Object):
            value = value.to_dict()
        if not isinstance(value, dict):
            return value
        body = _without_defaults(value)
        metadata = body["metadata"]
        for name in sorted(metadata.keys() & {"uid", "resourceVersion"}):
            metadata[name] = self._numbers.setdefault(metadata[name], len(self._numbers))
        metadata |= dict.fromkeys(metadata.keys() & TIMES, "a time")
        metadata["managedFields"] = {
            f"{e['manager']} {e['operation']} {e.get('subresource')}": e["fieldsV1"]
            for e in metadata.get("managedFields", ())
            if e["fieldsV1"]
        }
        return body

    def events(self, kind, since, selector, last):
        """Return the events of a watch, up to the first one for the object named `last`."""
        query = Query(kind, self.client.namespace, LabelSelector(selector), FieldSelector(), False)
        feed, events = self.client._feed(query), []
        with feed.watch({"resourceVersion": since}, timeout=30, cancel=Cancel()) as stream:
            while True:
                for type, raw in stream.read(30):
                    body = json.loads(bytes(raw))
                    if body["metadata"]["name"] == last:
                        return events
                    events.append((type, body))


def _without_defaults(value):
    if isinstance(value, list):
        return [_without_defaults(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {
        name: _without_defaults(part)
        for name, part in value.items()
        if name.removeprefix("f:") not in DEFAULTED
    }
    return {} if list(kept) == ["."] else kept


class Twins:
    def __init__(self, real, fake):
        self.real, self.fake = Side(real), Side(fake)
        self.steps = []

    def both(self, title, action):
        """Run `action(side)` on both sides, assert that the outcomes are equal, and return one."""
        __tracebackhide__ = True
        self.steps.append(title)
        real, fake = self.real.outcome(action), self.fake.outcome(action)
        if real != fake:
            lines = [*self.steps, *_differences(real, fake, "")]
            for side in (self.real, self.fake):
                with suppress(AttributeError):
                    lines.append(f"last error: {side.error}")
            raise AssertionError("the fake differs from the server after:\n" + "\n".join(lines))
        return real


def _differences(real, fake, path):
    if isinstance(real, dict) and isinstance(fake, dict):
        for name in sorted(real.keys() | fake.keys()):
            yield from _differences(
                real.get(name, "absent"), fake.get(name, "absent"), f"{path}/{name}"
            )
    elif isinstance(real, list) and isinstance(fake, list) and len(real) == len(fake):
        for index, pair in enumerate(zip(real, fake, strict=True)):
            yield from _differences(*pair, f"{path}/{index}")
    elif real != fake:
        yield f"at {path}:\n    server: {real}\n    fake:   {fake}"
