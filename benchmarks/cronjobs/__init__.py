"""The CronJob example beside kube-controller-manager and a polling controller."""
