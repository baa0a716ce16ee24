"""A loopback proxy in front of a real API server, which sees every request and injects faults.

It serves the tests and the soak. It is no part of the library.
"""

from tests.support.faultproxy import faults
from tests.support.faultproxy._exchange import Request
from tests.support.faultproxy._proxy import FaultProxy, Rule

__all__ = ["FaultProxy", "Request", "Rule", "faults"]
