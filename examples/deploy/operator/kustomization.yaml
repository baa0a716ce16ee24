# Two replicas that serve the whole cluster. Each folder in ../shards is a variant of this one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [lease-rbac.yaml, deployment.yaml]
