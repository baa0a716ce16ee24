"""The error that `ControlPlane` raises."""

from pyclientgo.errors import Error


class ControlPlaneError(Error):
    """The local control plane could not be installed or started, or refused a command."""


def missing_extra(package: str) -> ControlPlaneError:
    return ControlPlaneError(f"ControlPlane needs {package}: pip install 'pyclientgo[testing]'")
