"""Performance cliffs: loads that can cost far more than their size suggests.

Each such load is a *case*. It is compared with a *control*, a similar load without the cliff.
"""
