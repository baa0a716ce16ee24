"""An informer's memory and CPU, beside client-go and the Python peers."""
