"""The errors that a benchmark reports with a message, and no traceback."""


class BenchmarkError(Exception):
    """The run cannot go on."""


class SubjectError(BenchmarkError):
    """One subject crashed, hung or gave a wrong answer. The others can go on."""
