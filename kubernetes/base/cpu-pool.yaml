apiVersion: apps/v1
kind: Deployment
metadata:
  name: coord-cpu
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: cpu-pool}
  template:
    metadata:
      labels: {app.kubernetes.io/component: cpu-pool}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # A service's COORD_* variables would pass for settings.
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: coord
          args: [worker, --wait, "300", --pool, cpu, --heartbeat-file, /tmp/heartbeat]
          envFrom: [{configMapRef: {name: coord}}, {secretRef: {name: coord}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources:
            limits: {cpu: "4", memory: 16Gi}  # Its slots and its largest job follow from these.
          startupProbe: {exec: {command: [test, -e, /tmp/heartbeat]}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe:
            exec: {command: [sh, -c, 'test -n "$(find /tmp/heartbeat -mmin -2)"']}
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts: [{name: shared-memory, mountPath: /dev/shm}]
      volumes: [{name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 512Mi}}]  # For Ray.
      terminationGracePeriodSeconds: 60  # To checkpoint, and hand its jobs back.
