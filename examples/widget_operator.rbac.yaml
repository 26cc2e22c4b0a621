# What widget_operator needs, when it runs in the namespace widget-operator.
apiVersion: v1
kind: Namespace
metadata:
  name: widget-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: widget-operator
  namespace: widget-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: widget-operator
rules:
  - apiGroups: [reconq.example]
    resources: [widgets]
    verbs: [get, list, watch, patch]
  - apiGroups: [reconq.example]
    resources: [widgets/status]
    verbs: [patch]
  # Some clusters ask for this before an owner reference may block a Widget's deletion.
  - apiGroups: [reconq.example]
    resources: [widgets/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: widget-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: widget-operator
subjects:
  - kind: ServiceAccount
    name: widget-operator
    namespace: widget-operator
---
# For the leader election.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: widget-operator
  namespace: widget-operator
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: widget-operator
  namespace: widget-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widget-operator
subjects:
  - kind: ServiceAccount
    name: widget-operator
    namespace: widget-operator
