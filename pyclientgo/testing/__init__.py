"""Tools for testing operators: a real API server, an in-memory one, and a fake clock.

The pytest fixtures are in `pyclientgo.testing.fixtures`, which pytest loads automatically.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyclientgo.testing._control_plane import ControlPlane
    from pyclientgo.testing._errors import ControlPlaneError
    from pyclientgo.testing._eventually import eventually
    from pyclientgo.testing._fake._cluster import FakeCluster
    from pyclientgo.testing._fake._requests import FakeRequest
    from pyclientgo.testing._fake._source import FakeSource
    from pyclientgo.testing._fake_clock import FakeClock

__all__ = [
    "ControlPlane",
    "ControlPlaneError",
    "FakeClock",
    "FakeCluster",
    "FakeRequest",
    "FakeSource",
    "eventually",
]

# Once pyclientgo is installed, every pytest run imports this package to load the plugin. To keep
# that fast, the public names are imported on first use.
_MODULES = {
    "ControlPlane": "_control_plane",
    "ControlPlaneError": "_errors",
    "FakeClock": "_fake_clock",
    "FakeCluster": "_fake._cluster",
    "FakeRequest": "_fake._requests",
    "FakeSource": "_fake._source",
    "eventually": "_eventually",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
