# The RBAC rights that `python examples/volcano` needs, plus one that is needed during an upgrade.
apiVersion: v1
kind: Namespace
metadata:
  name: volcano-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pyclientgo-volcano
  namespace: volcano-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pyclientgo-volcano
rules:
  # pg-controller
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch, create, update, delete]

  # jobtemplate-controller and jobflow-controller
  - {apiGroups: [flow.volcano.sh], resources: [jobtemplates, jobflows], verbs: [list, watch]}
  - {apiGroups: [flow.volcano.sh], resources: [jobtemplates/status, jobflows/status], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # Only version 0.1 uses this right. It keeps the old manager working until a rollout replaces it.
  - {apiGroups: [flow.volcano.sh], resources: [jobflows], verbs: [get]}

  # jobtemplate-controller, jobflow-controller, gc-controller and quota-enforcer
  - {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [get, list, watch, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pyclientgo-volcano
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pyclientgo-volcano}
subjects:
  - {kind: ServiceAccount, name: pyclientgo-volcano, namespace: volcano-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pyclientgo-volcano-election
  namespace: volcano-system
rules:
  # RBAC cannot limit a create to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [vc-controller-manager]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pyclientgo-volcano-election
  namespace: volcano-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pyclientgo-volcano-election}
subjects:
  - {kind: ServiceAccount, name: pyclientgo-volcano, namespace: volcano-system}
