"""A script that cleans up after its parent process dies: `_watchdog.py FOLDER OWNER_PID`.

A process that gets SIGKILL cannot clean up after itself. But the kernel closes its end of this
script's standard input, which the script notices. The script then kills the servers, which all
belong to its process group, and deletes the folder.
"""

import os
import select
import shutil
import signal
import sys
import time
from pathlib import Path


def main(folder: Path, owner: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # If the owner has forked, its child keeps the pipe open. So also poll the parent's PID.
    while os.getppid() == owner and not select.select([sys.stdin], [], [], 1)[0]:
        pass
    group = os.getpid()
    if os.fork():
        os.wait()
        return
    os.setpgid(0, 0)  # leave the process group, so as not to be killed with it
    os.killpg(group, signal.SIGKILL)
    for _ in range(50):  # retry, because a dying server may still create a file
        time.sleep(0.1)
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
