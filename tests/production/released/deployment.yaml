apiVersion: apps/v1
kind: Deployment
metadata:
  name: website-operator
  namespace: website-system
spec:
  replicas: 2  # one leads; the other keeps warm caches and waits
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: website-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: website-operator}
    spec:
      serviceAccountName: website-operator
      terminationGracePeriodSeconds: 45  # the drain, and then the release of the Lease
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: website-operator}
      containers:
        - name: operator
          image: website-operator:dev
          args:
            - --lease=website-system/website-operator
            - --probes=:8081
            - --metrics=:8080
          ports:
            - {name: probes, containerPort: 8081}
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:  # no CPU limit: throttling would slow the Lease's renewal
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: website-operator
  namespace: website-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: website-operator}
