"""How repeated log lines are summarised."""

import logging

from pyclientgo._reporter import Reporter


def test_a_late_summary_does_not_pass_for_a_current_failure(fake_clock, caplog):
    reporter = Reporter(logging.getLogger("pyclientgo.test"), fake_clock)
    for _ in range(3):
        reporter.report("outage", "it failed")
        fake_clock.advance(10)
    fake_clock.advance(290)
    reporter.flush()
    assert caplog.messages == [
        "it failed",
        "it failed (2 more times in 20 s, the last of them 300 s ago)",
    ]
