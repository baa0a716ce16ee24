"""One replica against two that share the keys, and the Lease traffic of fifty."""
