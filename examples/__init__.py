"""Reference controllers, written against the public API alone."""
