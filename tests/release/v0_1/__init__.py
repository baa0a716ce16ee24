"""Checks that programs written for version 0.1, and the objects that it stored, keep working."""
