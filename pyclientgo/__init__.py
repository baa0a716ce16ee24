"""The controller machinery of client-go, in Python."""
