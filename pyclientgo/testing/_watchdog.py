"""A script that outlives its owner just long enough to clean up: `_watchdog.py FOLDER OWNER_PID`.

It leads the process group that the servers join. No handler can run in an owner that gets
SIGKILL, but the kernel closes the owner's end of this script's standard input.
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
    # A forked child of the owner keeps the pipe open, so the parent is checked as well.
    while os.getppid() == owner and not select.select([sys.stdin], [], [], 1)[0]:
        pass
    group = os.getpid()
    if os.fork():
        os.wait()
        return
    os.setpgid(0, 0)  # step out of the group, in order to survive it
    os.killpg(group, signal.SIGKILL)
    for _ in range(50):  # a dying server may still add a file
        time.sleep(0.1)
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
