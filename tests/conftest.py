"""Rules for the whole suite: no ambient cluster or proxy, no leaks, repeatable properties."""

import gc
import logging
import os
import signal
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from pyclientgo.client import _bodies, _transport
from pyclientgo.objects import _log
from tests.support.leaks import LeakCheck

SLOW_FOLDERS = ("benchmarks", "cronjob", "faults", "manual", "production", "release", "volcano")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


class Isolation:
    """Hides the developer's cluster and proxies from the tests and from all that they start."""

    def __init__(self):
        self.proxies = {k: v for k, v in os.environ.items() if k.lower().endswith("_proxy")}
        in_cluster = [name for name in os.environ if name.startswith("KUBERNETES_")]
        for name in [*self.proxies, *in_cluster]:
            del os.environ[name]
        # Were it unset, ~/.kube/config would be read.
        os.environ["KUBECONFIG"] = str(Path(__file__).with_name("no-such-kubeconfig"))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        if fixturedef.argname != "control_plane":
            return (yield)
        with mock.patch.dict(os.environ, self.proxies):  # the first download may need them
            return (yield)


@pytest.fixture(autouse=True)
def _log_level():
    """An operator's flags set the root logger's level, which the next test must not inherit."""
    level = logging.root.level
    yield
    logging.root.setLevel(level)


@pytest.fixture(autouse=True)
def _no_earlier_warnings():
    """A warning that an earlier test has caused must not be suppressed as a repeat in this one."""
    for reporter in (_log.reporter, _bodies.reporter, _transport._reporter):
        reporter._repeats.clear()


def pytest_collection_modifyitems(items):
    """The files with a few long tests go first, so that the run does not end waiting for one."""
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


def pytest_collection_finish():
    gc.freeze()  # the collector would otherwise scan every test module again and again


def pytest_configure(config):
    # A shell starts background jobs with SIGINT ignored, and our children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Registered as plugins, because a conftest's own hooks miss the fixtures of the session.
    config.pluginmanager.register(Isolation())
    config.pluginmanager.register(LeakCheck())
