"""Compares one operator's CPU and memory on pyclientgo, client-go and other Python libraries."""
