"""A loopback proxy in front of a real API server. It logs every request and injects faults.

The tests and the soak benchmark use it. It is not part of the library.
"""

from tests.support.faultproxy import faults
from tests.support.faultproxy._exchange import Request
from tests.support.faultproxy._proxy import FaultProxy, Rule

__all__ = ["FaultProxy", "Request", "Rule", "faults"]
