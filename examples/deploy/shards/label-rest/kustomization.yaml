# The Websites that no other label shard takes, unlabelled ones included.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../operator]
nameSuffix: -label-rest
labels:
  - pairs: {app.kubernetes.io/instance: label-rest}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args/0
        value: --lease=website-system/website-operator-label-rest
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --selector=example.com/shard notin (a)
  - target: {kind: Role}
    patch: |
      - op: replace
        path: /rules/0/resourceNames
        value: [website-operator-label-rest]
