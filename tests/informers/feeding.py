"""ConfigMaps from a fake source, and a handler that records its calls."""

from contextlib import ExitStack

from kubernetes.client import V1ConfigMap

from pyclientgo import SharedInformer
from pyclientgo.testing import FakeSource, eventually


class Feeder(ExitStack):
    """Writes ConfigMaps to a `FakeSource`, and makes informers on it that stop when it closes."""

    def __init__(self):
        super().__init__()
        self.source = FakeSource()
        self.objects = {}

    def put(self, key, value="1"):
        if key in self.objects:
            self.objects[key].metadata.labels = {"value": value}
            self.objects[key] = self.source.update(self.objects[key])
        else:
            namespace, name = key.split("/")
            metadata = {"namespace": namespace, "name": name, "labels": {"value": value}}
            self.objects[key] = self.source.add(V1ConfigMap, {"metadata": metadata})
        return self.objects[key].original()

    def delete(self, key):
        self.source.delete(V1ConfigMap, key)
        del self.objects[key]

    def informer(self, **options):
        return self.enter_context(SharedInformer(self.source, V1ConfigMap, **options))

    def synced(self, **options):
        informer = self.informer(**options)
        informer.start()
        informer.wait_for_sync(30)
        return informer


def value(obj):
    return obj.labels["value"]


class HandlerLog:
    def __init__(self, informer, **options):
        self.lines = []
        self.registration = informer.add_handler(
            on_add=self.added, on_update=self.updated, on_delete=self.deleted, **options
        )

    def added(self, new):
        self.lines.append(f"{'initial' if new.in_initial_list else 'add'} {new.key} {value(new)}")

    def updated(self, old, new):
        self.lines.append(f"update {new.key} {value(old)}>{value(new)}")

    def deleted(self, old):
        self.lines.append(f"{'gone' if old.final_state_unknown else 'delete'} {old.key}")

    def expect(self, *lines):
        """Wait for these lines, and assert that no others were recorded since the last call."""
        __tracebackhide__ = True
        eventually(lambda: len(self.lines) >= len(lines))
        assert self.lines == list(lines)
        del self.lines[: len(lines)]
