# A kind cluster whose built-in CronJob controller is off, so that only this example acts:
#   kind create cluster --config examples/cronjob/kind.yaml
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs:
        # kubeadm's default list, which nodes need in order to join, without the CronJob controller.
        controllers: "*,bootstrapsigner,tokencleaner,-cronjob"
