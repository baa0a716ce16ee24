# The RBAC rights of the controller and of `explain`.
apiVersion: v1
kind: Namespace
metadata:
  name: pyclientgo-cronjob
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: controller
  namespace: pyclientgo-cronjob
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pyclientgo-cronjob-controller
rules:
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs/status]
    verbs: [patch]
  # The controller never calls the finalizers subresource. But if the admission plugin
  # OwnerReferencesPermissionEnforcement is on, setting blockOwnerDeletion on a Job needs this
  # right.
  - apiGroups: [batch]
    resources: [cronjobs/finalizers]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
# With --namespace, a RoleBinding in that namespace can replace this ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pyclientgo-cronjob-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pyclientgo-cronjob-controller
subjects:
  - kind: ServiceAccount
    name: controller
    namespace: pyclientgo-cronjob
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leader-election
  namespace: pyclientgo-cronjob
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leader-election
  namespace: pyclientgo-cronjob
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: leader-election
subjects:
  - kind: ServiceAccount
    name: controller
    namespace: pyclientgo-cronjob
---
# Bind this to whoever runs `explain`. Only the right to list CronJobs is essential. If another
# right is missing, `explain` says what it could not read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pyclientgo-cronjob-explainer
rules:
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [""]
    resources: [events, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager]
    verbs: [get]
