"""`python -m benchmarks.profiling` is a quick loop for tuning the informer."""

import sys

from benchmarks.informers.profiling import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
