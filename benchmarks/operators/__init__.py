"""A whole operator's CPU and memory, beside the same operator on client-go and Python peers."""
