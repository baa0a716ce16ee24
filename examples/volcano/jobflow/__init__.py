"""Runs the steps of a JobFlow as vcjobs, in dependency order."""
