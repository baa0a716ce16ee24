"""The programs under test. Each runs in its own process and imports no other's library."""
