apiVersion: apps/v1
kind: Deployment
metadata:
  name: coord-flower
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: flower}
  template:
    metadata:
      labels: {app.kubernetes.io/component: flower}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # A service's COORD_* variables would pass for settings.
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: flower
          image: coord
          args: [flower, --wait, "300", --host, 0.0.0.0]  # It needs COORD_FLOWER_AUTH.
          envFrom: [{configMapRef: {name: coord}}, {secretRef: {name: coord}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          ports: [{name: http, containerPort: 5555}]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          readinessProbe: {tcpSocket: {port: http}}
---
apiVersion: v1
kind: Service
metadata:
  name: coord-flower
spec:
  selector: {app.kubernetes.io/component: flower}
  ports: [{name: http, port: 5555}]
