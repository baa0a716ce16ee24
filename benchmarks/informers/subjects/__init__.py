"""The programs that are measured. Each runs in its own process and imports only its own library."""
