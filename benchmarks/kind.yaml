# A cluster for `python -m benchmarks --kubeconfig`; docs/performance.md has the commands.
# One node is enough, because the benchmark's Pods are never scheduled.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: pyclientgo-bench
networking:
  apiServerAddress: 127.0.0.1
nodes:
  - role: control-plane
