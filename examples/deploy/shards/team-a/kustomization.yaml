# The Websites in the namespace team-a.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../operator]
nameSuffix: -team-a
labels:
  - pairs: {app.kubernetes.io/instance: team-a}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args/0
        value: --lease=website-system/website-operator-team-a
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --namespace=team-a
  - target: {kind: Role}
    patch: |
      - op: replace
        path: /rules/0/resourceNames
        value: [website-operator-team-a]
