"""Loads that can cost far more than their size suggests, each beside a control that does not."""
