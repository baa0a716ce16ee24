"""The failures that the benchmark explains, rather than showing a traceback."""


class BenchmarkError(Exception):
    """The run cannot go on."""


class SubjectError(BenchmarkError):
    """One subject crashed, hung or gave a wrong answer. The others can go on."""
