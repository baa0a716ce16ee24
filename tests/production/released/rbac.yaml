# The operator's namespace, its account, and what it may do to Websites and their children.
# Its rights to its own Lease are in operator/lease-rbac.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: website-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: website-operator
  namespace: website-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: website-operator
rules:
  # An informer needs list and watch, and no get. The update is for the finalizer.
  - apiGroups: [example.com]
    resources: [websites]
    verbs: [list, watch, update]
  # Some clusters demand websites/finalizers of whoever sets blockOwnerDeletion on a child.
  - apiGroups: [example.com]
    resources: [websites/status, websites/finalizers]
    verbs: [update]
  # An apply is a patch, and also a create the first time. The garbage collector does the deleting.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [website-directory]
    verbs: [create, patch]
  # The patch raises the count of a repeated Event.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: website-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website-operator}
subjects:
  - {kind: ServiceAccount, name: website-operator, namespace: website-system}
