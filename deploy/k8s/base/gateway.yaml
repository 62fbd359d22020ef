# The front door: WebSocket on 9742 and gRPC on 9770.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  labels:
    app.kubernetes.io/name: gateway
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gateway
    spec:
      serviceAccountName: gateway
      terminationGracePeriodSeconds: 7300
      containers:
        - name: server
          image: qassay-cpu:0.1.0
          args: [serve, gateway]
          env:
            - name: QASSAY_PORT
              value: "9742"
            # The names by which WebSocket clients may call. Add yours.
            - name: QASSAY_ALLOWED_HOSTS
              value: '["localhost", "127.0.0.1", "gateway.qassay.svc"]'
            - name: QASSAY_TOKENS_FILE
              value: /etc/qassay/tokens/tokens
            - name: QASSAY_DISCOVERY_ADDRESS
              value: discovery:9770
            - name: QASSAY_LINT_ADDRESS
              value: lint:9770
            - name: QASSAY_RUNNER_ADDRESS
              value: runner-cpu:9770
            - name: QASSAY_TRAINABILITY_ADDRESS
              value: trainability-cpu:9770
            # Every job passes through here, so this is the longest of the pools' graces.
            - name: QASSAY_GRACE_SECONDS
              value: "7260"
          ports:
            - name: websocket
              containerPort: 9742
          lifecycle:
            # Load balancers take a moment to stop sending new connections.
            preStop:
              sleep:
                seconds: 10
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
              ephemeral-storage: 2Gi
            limits:
              # Up to 16 queues of 384 MiB of requests each, and the calls that are running.
              memory: 8Gi
              ephemeral-storage: 2Gi
          volumeMounts:
            # Not a subPath, which would never see a change to the Secret.
            - name: tokens
              mountPath: /etc/qassay/tokens
              readOnly: true
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
        - name: tokens
          secret:
            secretName: qassay-tokens
            defaultMode: 0440
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector:
    app.kubernetes.io/name: gateway
  ports:
    - name: websocket
      port: 9742
    - name: grpc
      port: 9770
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gateway
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: gateway
  policyTypes: [Ingress, Egress]
  ingress:
    # From anywhere: every call needs a token.
    - ports:
        - port: 9742
        - port: 9770
  egress:
    - to:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [discovery, lint, runner-cpu, trainability-cpu]
      ports:
        - port: 9770
