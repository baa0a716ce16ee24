"""The reporter through which this package logs its warnings, so that repeats are summarised."""

import logging

from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock

reporter = Reporter(logging.getLogger("pyclientgo.objects"), Clock())
