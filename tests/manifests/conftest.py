import json
import os
import subprocess

import pytest


@pytest.fixture
def kubectl(control_plane):
    """The objects that kubectl reads from a path, and its complaints. It sends nothing."""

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
    """Go prints a large float without a point or an exponent."""
    return int(digits) if -(2**63) <= int(digits) < 2**63 else float(digits)
