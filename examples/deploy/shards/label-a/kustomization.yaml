# The Websites labelled example.com/shard=a.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../operator]
nameSuffix: -label-a
labels:
  - pairs: {app.kubernetes.io/instance: label-a}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args/0
        value: --lease=website-system/website-operator-label-a
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --selector=example.com/shard=a
  - target: {kind: Role}
    patch: |
      - op: replace
        path: /rules/0/resourceNames
        value: [website-operator-label-a]
