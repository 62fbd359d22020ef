# Workflows on `sim-gpu`. No script or candidate is sent here.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner-gpu
  labels:
    app.kubernetes.io/name: runner-gpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: runner-gpu
  template:
    metadata:
      labels:
        app.kubernetes.io/name: runner-gpu
    spec:
      serviceAccountName: runner-gpu
      terminationGracePeriodSeconds: 7290
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: server
          image: qassay-runner-gpu:0.1.0
          args: [serve, runner]
          env:
            - name: QASSAY_WORKFLOW_SLOTS
              value: "1"
            - name: QASSAY_WORKFLOW_MEMORY_MIB
              value: "4096"
            # Aer copies a state to the host to read it, and 30 qubits fill 16 GiB.
            - name: QASSAY_EXECUTOR_MEMORY_MIB
              value: "20480"
            # A workflow's validation may take 7200 s.
            - name: QASSAY_GRACE_SECONDS
              value: "7260"
          resources:
            requests:
              cpu: 2
              memory: 12Gi
              ephemeral-storage: 7Gi
            limits:
              cpu: 2
              # A validation's two sandboxes of 4 GiB, its driver and judge of 20 GiB each, and 2
              # GiB for the server.
              memory: 50Gi
              ephemeral-storage: 7Gi
              nvidia.com/gpu: 1
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 6Gi
---
apiVersion: v1
kind: Service
metadata:
  name: runner-gpu
spec:
  selector:
    app.kubernetes.io/name: runner-gpu
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner-gpu
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runner-gpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: runner-gpu
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runner-gpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: runner-gpu
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: gateway
      ports:
        - port: 9770
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway-to-runner-gpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: gateway
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: runner-gpu
      ports:
        - port: 9770
