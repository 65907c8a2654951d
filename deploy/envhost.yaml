# Runs `envhost serve` in a cluster, with a pod for each environment. Give it a namespace of its own:
# whoever may create pods in a namespace can read its secrets.
#
#   kubectl create namespace envhost
#   kubectl -n envhost create secret generic envhost --from-literal token="$(openssl rand -hex 32)"
#   kubectl -n envhost apply -f deploy/envhost.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: envhost
  labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: access}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: envhost
  labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: access}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  # A WebSocket needs get, and from Kubernetes 1.35 create too.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # To say why a pod does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: envhost
  labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: access}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: envhost}
subjects:
  - {kind: ServiceAccount, name: envhost}
