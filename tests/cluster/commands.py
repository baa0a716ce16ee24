"""Programs such as kubectl and docker, run from the root of the checkout."""

import subprocess

from tests.production.processes import ROOT


def run(*command, input=""):
    done = subprocess.run(command, cwd=ROOT, input=input, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout
