"""Compares one replica with two sharded ones, and simulates the Lease traffic of fifty."""
