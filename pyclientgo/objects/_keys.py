"""Keys and resourceVersions: the two strings that identify an object and its state."""


def split_key(key: str) -> tuple[str, str]:
    """Split `namespace/name`. A bare name has the namespace ""."""
    if not isinstance(key, str):
        raise TypeError(f"a key is a string such as obj.key, not {type(key).__name__}")
    namespace, _, name = key.rpartition("/")
    if "/" in namespace:
        raise ValueError(f"key {key!r} has more than one '/': expected namespace/name or name")
    return namespace, name


def version_reached(current: str, wanted: str) -> bool:
    """Whether `current` is `wanted` or later. Both must be of one resource type."""
    for version in (current, wanted):
        if not (version.isascii() and version.isdigit()) or version.startswith("0"):
            raise ValueError(f"resourceVersion {version!r} cannot be ordered")
    return (len(current), current) >= (len(wanted), wanted)
