"""`python -m benchmarks.soak`. The work is in `run`, which the soak's child process imports."""

import sys

from benchmarks.soak.run import main

sys.exit(main())
