"""The fault proxy. It lives beside the soak, which may not import from the tests."""

from benchmarks.faultproxy import FaultProxy, Request, faults

__all__ = ["FaultProxy", "Request", "faults"]
