"""A CronJob controller that agrees with Kubernetes' own, and an explainer of missed runs.

Read `controller.py` for when a CronJob is looked at, then `reconciler.py` for what is done. The
decisions are plain functions (`due.py`, `rules.py`) over plain values (`facts.py`, `schedule.py`).
"""
