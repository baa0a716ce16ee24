"""What the library's other packages may use of `listers`, besides its public names."""

from pyclientgo.listers._lister import NAMESPACE_INDEX, scoped_lister
from pyclientgo.listers._scope import Scope

__all__ = ["NAMESPACE_INDEX", "Scope", "scoped_lister"]
