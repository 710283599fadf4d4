# It needs an image, and two secrets:
#   kubectl create secret tls fieldmark-tls --cert tls.crt --key tls.key
#   kubectl create secret generic fieldmark-tokens --from-file tokens
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fieldmark
spec:
  selector:
    matchLabels: {app: fieldmark}
  template:
    metadata:
      labels: {app: fieldmark}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      # Or the Service below would set FIELDMARK_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fieldmark
          image: fieldmark:cpu
          env:
            - {name: FIELDMARK_TLS_CERT, value: /secrets/tls/tls.crt}
            - {name: FIELDMARK_TLS_KEY, value: /secrets/tls/tls.key}
            - {name: FIELDMARK_TOKEN_FILE, value: /secrets/tokens/tokens}
            # The kubelet's gRPC probes cannot use TLS.
            - {name: FIELDMARK_HEALTH_PORT, value: "50052"}
            - {name: FIELDMARK_MAX_CONNECTION_AGE, value: "300"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 10
            timeoutSeconds: 5
          # A deleted pod stays in callers' DNS caches for up to 30 seconds, and must go on serving.
          lifecycle:
            preStop:
              exec: {command: [sleep, "30"]}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            # The CPU limit sets the number of workers. A reload briefly holds two sets of them.
            limits: {cpu: "2", memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: fieldmark-tls}}
        - {name: tokens, secret: {secretName: fieldmark-tokens}}
        - {name: scratch, emptyDir: {}}
---
# Headless, so that a client of dns:///fieldmark:50051 sees every replica and spreads its calls.
apiVersion: v1
kind: Service
metadata:
  name: fieldmark
spec:
  clusterIP: None
  selector: {app: fieldmark}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fieldmark
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: fieldmark}
---
# Scales on how busy the workers are, which prometheus-adapter.yaml supplies. Queue time would not
# do: it drops to nothing as soon as there are enough replicas, which would then be removed.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: fieldmark
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: fieldmark}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: worker_utilization}
        target: {type: AverageValue, averageValue: 700m}
    # With one account in each message, the fronts are full before the workers are.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  # Streams reach a new replica only as they pass FIELDMARK_MAX_CONNECTION_AGE. Until then the old
  # replicas look as busy as before.
  behavior:
    scaleUp:
      policies: [{type: Percent, value: 100, periodSeconds: 330}]
    scaleDown:
      stabilizationWindowSeconds: 600
