import json
import os
import subprocess

import pytest


@pytest.fixture
def kubectl(control_plane):
    """A function that returns the objects that kubectl reads from a path, and its error output.

    kubectl runs with `--local`, so it sends nothing to the server.
    """

    def read(path, *flags):
        command = [control_plane.program("kubectl"), "patch", "--local", "--type=merge", "-p={}"]
        result = subprocess.run(
            [*command, "--output=json", f"--filename={path}", *flags],
            capture_output=True,
            encoding="utf-8",
            env=os.environ | {"KUBECONFIG": str(control_plane.kubeconfig), "KUBERC": "off"},
            timeout=60,
        )
        array = "[" + result.stdout.replace("\n}\n{", "\n},{") + "]"
        return json.loads(array, parse_int=as_go_holds_it), result.stderr

    return read


def as_go_holds_it(digits):
    """Parse a number from kubectl. Go prints a large float as if it were an integer."""
    return int(digits) if -(2**63) <= int(digits) < 2**63 else float(digits)
