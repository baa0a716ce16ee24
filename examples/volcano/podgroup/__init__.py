"""Gives ordinary pods the PodGroup that Volcano's scheduler needs to place them together."""
