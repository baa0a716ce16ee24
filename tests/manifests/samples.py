def head(name="a"):
    """The first three lines of a manifest."""
    return f"apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: '{name}'}}\n"


def thing(name="a", **fields):
    return {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": name}, **fields}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
