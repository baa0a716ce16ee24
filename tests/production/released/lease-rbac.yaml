apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: website-election
  namespace: website-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [website-operator]
    verbs: [get, update]
  # A POST carries no name in its URL, so RBAC cannot narrow this one.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # The Events that say who became leader.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: website-election
  namespace: website-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: website-election}
subjects:
  - {kind: ServiceAccount, name: website-operator, namespace: website-system}
