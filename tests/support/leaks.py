"""A pytest plugin that fails the run when a thread or a child process is left behind.

The check runs after the last test of each module, once that module's fixtures are torn down. It
names the test that started a leaked thread, or the file that started a leaked process. Anything
that a session fixture started may live until the last test of the run.
"""

import contextlib
import os
import threading
import time

import psutil
import pytest

GRACE = 5  # seconds that a thread or process may take to end after being told to stop


def alive():
    children = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            # multiprocessing keeps this helper until the interpreter exits.
            if "resource_tracker" not in " ".join(child.cmdline()):
                children.append(child)
    threads = [t for t in threading.enumerate() if not isinstance(t, threading._DummyThread)]
    # pytest-timeout's timer spans the whole test, teardown included.
    return {*children, *(t for t in threads if not t.name.startswith("pytest_timeout"))}


def group_of(thing):
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(thing.pid) if isinstance(thing, psutil.Process) else None


class LeakCheck:
    def __init__(self):
        self.ignored = None
        self.of_session = set()
        self.origins = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self):
        if self.ignored is None:
            self.ignored = alive()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        if fixturedef.scope not in ("session", "package"):
            return (yield)
        before = alive()
        try:
            return (yield)
        finally:
            self.of_session |= alive() - before

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item, nextitem):
        result = yield
        if nextitem is not None and nextitem.path == item.path:
            for thread in threading.enumerate():  # listing processes each time would be slow
                self.origins.setdefault(thread, item.nodeid)
            return result
        deadline = time.monotonic() + GRACE
        while (leaks := self.leaks(final=nextitem is None)) and time.monotonic() < deadline:
            # Poll, because there is no way to wait for arbitrary threads and processes together.
            time.sleep(0.02)
        self.ignored |= leaks
        origins, self.origins = self.origins, {}
        if leaks:
            lines = sorted(f"{leak!r}, from {origins.get(leak, item.path.name)}" for leak in leaks)
            pytest.fail("\n  ".join(["left running:", *lines]), pytrace=False)
        return result

    def leaks(self, final):
        found = alive() - self.ignored
        if final:
            return found
        # A restarted API server is a new process, but it is in the same process group as the
        # session's control plane.
        groups = {group_of(thing) for thing in self.of_session} - {None, os.getpgrp()}
        return {thing for thing in found - self.of_session if group_of(thing) not in groups}
