"""Finding the server's address and the user's credentials.

They come from a kubeconfig, from the Pod's service account, or from an official `ApiClient`. We
follow kubectl's rules. The `kubernetes` package is imported only in the last case.
"""

from pyclientgo.client._config._background import BackgroundTasks
from pyclientgo.client._config._borrowed import from_api_client
from pyclientgo.client._config._environment import from_environment, from_kubeconfig
from pyclientgo.client._config._settings import Config, Identity

__all__ = [
    "BackgroundTasks",
    "Config",
    "Identity",
    "from_api_client",
    "from_environment",
    "from_kubeconfig",
]
