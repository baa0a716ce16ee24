"""Compares the CronJob example with kube-controller-manager and with a polling controller."""
