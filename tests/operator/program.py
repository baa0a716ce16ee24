"""An operator for the tests of the process. --then says what it does besides logging each key."""

import argparse
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

from pyclientgo import Resource, run_operator
from pyclientgo.webhooks import Denied

log = logging.getLogger("program")


def setup(manager, flags):
    if flags.then == "hang":
        log.info("hanging")
        threading.Event().wait()

    if flags.then == "deny":

        @manager.validator(Resource("v1", "ConfigMap"))
        def deny(request):
            raise Denied("not today")

    @manager.controller(Resource("v1", "ConfigMap"))
    def reconcile(key):
        log.info("two\nlines", extra={"size": float("nan"), "tags": ["a"]})
        if flags.then == "pool":
            ThreadPoolExecutor().submit(threading.Event().wait).result()
        raise KeyError("oh")


def main(args=None):
    parser = argparse.ArgumentParser()
    parser.add_argument("--then")
    run_operator(setup, name="program", parser=parser, args=args)


if __name__ == "__main__":
    main()
