"""`python -m benchmarks.profiling` measures the informer quickly, for use while tuning it."""

import sys

from benchmarks.informers.profiling import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
