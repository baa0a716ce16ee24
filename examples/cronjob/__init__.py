"""A CronJob controller that behaves like Kubernetes' own, and a tool that explains missed runs.

Start with `controller.py`, which decides when a CronJob is reconciled. `reconciler.py` does the
work. The decisions are pure functions, in `due.py` and `rules.py`. They take the plain values that
`facts.py` and `schedule.py` define.
"""
