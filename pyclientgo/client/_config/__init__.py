"""Where the cluster is and who we are: kubeconfigs, in-cluster settings and official clients.

kubectl is the reference. The official Python loader is not used to read kubeconfigs, because it
differs at each step: it takes the last `current-context`, resolves a user's paths against the
cluster's file, leaves keys in temporary files, swallows plugin failures and ignores impersonation.
"""

from pyclientgo.client._config._borrowed import from_api_client
from pyclientgo.client._config._environment import from_environment, from_kubeconfig
from pyclientgo.client._config._settings import Config, Credentials, Identity

__all__ = [
    "Config",
    "Credentials",
    "Identity",
    "from_api_client",
    "from_environment",
    "from_kubeconfig",
]
