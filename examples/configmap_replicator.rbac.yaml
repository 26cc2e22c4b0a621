# What configmap_replicator needs, when it runs in the namespace configmap-replicator.
apiVersion: v1
kind: Namespace
metadata:
  name: configmap-replicator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: configmap-replicator
  namespace: configmap-replicator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: configmap-replicator
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: configmap-replicator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: configmap-replicator
subjects:
  - kind: ServiceAccount
    name: configmap-replicator
    namespace: configmap-replicator
---
# For --leader-elect and --shards. Only the shards list and delete.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: configmap-replicator
  namespace: configmap-replicator
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: configmap-replicator
  namespace: configmap-replicator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: configmap-replicator
subjects:
  - kind: ServiceAccount
    name: configmap-replicator
    namespace: configmap-replicator
