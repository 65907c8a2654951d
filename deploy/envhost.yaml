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
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: envhost
  labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: server}
data:
  # It is read at the start: kubectl -n envhost rollout restart deployment/envhost
  envhost.toml: |
    pipeline = ["checkpoint", "kubernetes"]

    [server]
    listen = "0.0.0.0:7464"
    allowed_hosts = [
      "envhost",
      "envhost.${POD_NAMESPACE}",
      "envhost.${POD_NAMESPACE}.svc",
      "envhost.${POD_NAMESPACE}.svc.cluster.local",
    ]

    [kubernetes]
    image = "python:3.12-slim"
    memory = "2GiB"
---
# The list of environments and their checkpoints, from the default storage class.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: envhost
  labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: server}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: envhost
  labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: server}
spec:
  # An environment belongs to one server, so two must never answer for one Service.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: server}
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      serviceAccountName: envhost
      # They would set variables whose names start with ENVHOST_.
      enableServiceLinks: false
      # Longer than drain_timeout.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        # Otherwise each start would open the state folder's files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          # Build it with deploy/Dockerfile, and push it to a registry of yours.
          image: registry.example/envhost
          args: [-c, /etc/envhost/envhost.toml, serve]
          env:
            - name: ENVHOST_TOKEN
              valueFrom:
                secretKeyRef: {name: envhost, key: token}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: http, containerPort: 7464}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 10
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/envhost, readOnly: true}
            - {name: state, mountPath: /var/lib/envhost}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: envhost}}
        - {name: state, persistentVolumeClaim: {claimName: envhost}}
        - {name: tmp, emptyDir: {}}
---
# Plain HTTP. Put TLS in front of it before it leaves the cluster.
apiVersion: v1
kind: Service
metadata:
  name: envhost
  labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: server}
spec:
  selector: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 7464, targetPort: http}
---
# Nothing may connect to an environment's pod, so they cannot reach each other. The server needs no
# such connection, since it goes through the API server. The cluster's network plugin must enforce this.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: envhost-environments
  labels: {app.kubernetes.io/name: envhost, app.kubernetes.io/component: server}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: ["server"]}
  policyTypes: [Ingress]
