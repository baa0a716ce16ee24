"""Where the cluster is and who we are: kubeconfigs, in-cluster settings and official clients.

kubectl is the reference. The `kubernetes` package is imported only to borrow from its `ApiClient`.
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
