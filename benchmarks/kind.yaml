# The cluster that `make bench-kind` creates. One node is enough: no benchmark's Pod is scheduled.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: pyclientgo-bench
networking:
  apiServerAddress: 127.0.0.1
nodes:
  - role: control-plane
kubeadmConfigPatches:
  # The controllers that are turned off would do the subjects' work, or make thousands of Pods.
  # CoreDNS is a Deployment, so it does not start. No benchmark needs it.
  # As on the local control plane, etcd does not wait for the disk, whose speed is not the subject.
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs:
        controllers: "*,bootstrapsigner,tokencleaner,-deployment,-cronjob,-job"
    etcd:
      local:
        extraArgs:
          unsafe-no-fsync: "true"
