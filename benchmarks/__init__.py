"""The benchmarks. Each has a folder, and all share `harness`. See docs/performance.md.

Three words are used throughout. A *subject* is a program that is measured, such as pyclientgo or
client-go. A *measure* is a scenario that subjects are put through, such as a relist. A *figure* is
one number that a measure produces, such as the CPU time of that relist.
"""
