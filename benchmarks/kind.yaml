# The cluster that `make bench-kind` creates. One node is enough: no benchmark's Pod is scheduled.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: pyclientgo-bench
networking:
  apiServerAddress: 127.0.0.1
nodes:
  - role: control-plane
kubeadmConfigPatches:
  # The Deployment, CronJob and Job controllers are off. They would do the work that is being
  # measured, or create thousands of Pods. CoreDNS is a Deployment, so it does not start, but no
  # benchmark needs it. As on the local control plane, etcd skips fsync, so that the disk's speed
  # does not affect the figures.
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs:
        controllers: "*,bootstrapsigner,tokencleaner,-deployment,-cronjob,-job"
    etcd:
      local:
        extraArgs:
          unsafe-no-fsync: "true"
