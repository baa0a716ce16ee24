"""`python -m benchmarks.soak`. The code is in `run`, so that the child process can import it."""

import sys

from benchmarks.soak.run import main

sys.exit(main())
