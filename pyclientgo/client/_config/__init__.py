"""Where the cluster is and who we are: kubeconfigs, in-cluster settings and official clients.

kubectl is the reference. Each source yields a `Configuration` of the official package, through the
official loader, and `_official` turns that into our settings. The other modules mend the places
where that loader differs from kubectl: reading and merging files, and renewing credentials.
"""

from pyclientgo.client._config._borrowed import from_api_client
from pyclientgo.client._config._environment import from_environment, from_kubeconfig
from pyclientgo.client._config._settings import Config, Identity, Route, Tls

__all__ = [
    "Config",
    "Identity",
    "Route",
    "Tls",
    "from_api_client",
    "from_environment",
    "from_kubeconfig",
]
