"""Keys, which identify an object, and resourceVersions, which identify one state of it."""


def split_key(key: str) -> tuple[str, str]:
    """Split `namespace/name` into its two parts. For a bare name, the namespace is ""."""
    if not isinstance(key, str):
        raise TypeError(f"a key is a string such as obj.key, not {type(key).__name__}")
    namespace, _, name = key.rpartition("/")
    if "/" in namespace:
        raise ValueError(f"key {key!r} has more than one '/': expected namespace/name or name")
    return namespace, name


def version_reached(current: str, wanted: str) -> bool:
    """Whether the resourceVersion `current` is the same as `wanted`, or later.

    Both must come from the same resource type. Raises `ValueError` if either is not a positive
    decimal number, since such versions cannot be ordered.
    """
    for version in (current, wanted):
        if not (version.isascii() and version.isdigit()) or version.startswith("0"):
            raise ValueError(f"resourceVersion {version!r} cannot be ordered")
    return (len(current), current) >= (len(wanted), wanted)
