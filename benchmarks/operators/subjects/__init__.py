"""The same operator, written with each library. `protocol` describes what it does."""
