apiVersion: apps/v1
kind: Deployment
metadata:
  name: coord-coordinator
spec:
  replicas: 2  # One leads, and the other stands by.
  selector:
    matchLabels: {app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: coordinator}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # A service's COORD_* variables would pass for settings.
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: coordinator
          image: coord
          # The metrics need COORD_METRICS_TOKEN.
          args: [coordinator, --wait, "300", --metrics-host, 0.0.0.0, --metrics-port, "9464"]
          envFrom: [{configMapRef: {name: coord}}, {secretRef: {name: coord}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          ports: [{name: metrics, containerPort: 9464}]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          startupProbe: {tcpSocket: {port: metrics}, periodSeconds: 5, failureThreshold: 70}
          livenessProbe:  # An answer of 401 shows that it lives, but would fail an httpGet.
            exec:
              command:
                - python
                - -c
                - from http.client import HTTPConnection as C; c = C("127.0.0.1", 9464); c.request("GET", "/metrics"); c.getresponse()
            timeoutSeconds: 10
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: coordinator}
---
apiVersion: v1
kind: Service
metadata:
  name: coord-metrics
spec:
  clusterIP: None  # Each must be scraped: only the leader reports the pools.
  selector: {app.kubernetes.io/component: coordinator}
  ports: [{name: metrics, port: 9464}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coord-coordinator
spec:
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: coordinator}
