apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: coord-redis
spec:
  serviceName: coord-redis
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: redis
          image: redis:8
          # With weaker settings, it can lose results when it is killed.
          args: [--appendonly, "yes", --appendfsync, always, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: coord, key: COORD_REDIS_PASSWORD}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          ports: [{name: redis, containerPort: 6379}]
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          readinessProbe: {exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}}
          livenessProbe: {tcpSocket: {port: redis}}
          volumeMounts: [{name: journals, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: journals}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: coord-redis
spec:
  selector: {app.kubernetes.io/component: redis}
  ports: [{name: redis, port: 6379}]
