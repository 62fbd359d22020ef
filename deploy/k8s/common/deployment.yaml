apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-deployment
spec:
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  # A new node, a pull and the warm-up.
  progressDeadlineSeconds: 1800
  template:
    metadata:
      annotations:
        # Otherwise these volumes keep the cluster autoscaler from ever removing the node.
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp,kernels
    spec:
      automountServiceAccountToken: false
      # A Service named qassay would otherwise set QASSAY_PORT to tcp://...
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/part-of: qassay
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: server
          env:
            - name: QASSAY_HOST
              value: 0.0.0.0
            - name: QASSAY_GRPC_PORT
              value: "9770"
            # Probes speak only plain text, and the gRPC port closes as a drain begins.
            - name: QASSAY_HEALTH_PORT
              value: "9771"
            - name: QASSAY_METRICS_PORT
              value: "9464"
            - name: QASSAY_SERVICE_TOKEN
              valueFrom:
                secretKeyRef:
                  name: qassay-service-token
                  key: token
          ports:
            - name: grpc
              containerPort: 9770
            - name: health
              containerPort: 9771
            - name: metrics
              containerPort: 9464
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # Health is NOT_SERVING until warm. The other probes wait for this one, which allows
          # 15 minutes, enough to compile every kernel on a busy node.
          startupProbe:
            grpc:
              port: 9771
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 450
          # A full replica is still ready: it refuses by itself.
          readinessProbe:
            grpc:
              port: 9771
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # Jobs run in other processes, so only a stuck server is silent for three minutes.
          livenessProbe:
            grpc:
              port: 9771
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
            # A stuck server will not drain.
            terminationGracePeriodSeconds: 30
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: tmp
              mountPath: /tmp
