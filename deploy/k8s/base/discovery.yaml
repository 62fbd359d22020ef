# Scores, audits and conjecture tests. Candidates go to runner-cpu.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: discovery
  labels:
    app.kubernetes.io/name: discovery
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: discovery
  template:
    metadata:
      labels:
        app.kubernetes.io/name: discovery
    spec:
      serviceAccountName: discovery
      terminationGracePeriodSeconds: 1830
      containers:
        - name: server
          image: qassay-cpu:0.1.0
          args: [serve, discovery]
          env:
            - name: QASSAY_RUNNER_ADDRESS
              value: runner-cpu:9770
            - name: QASSAY_EVALUATION_SLOTS
              value: "2"
            - name: QASSAY_AUDIT_SLOTS
              value: "2"
            - name: QASSAY_CONJECTURE_SLOTS
              value: "2"
            - name: QASSAY_SCORER_MEMORY_MIB
              value: "4096"
            # An audit: its runs of the candidate, a score, and 1200 s of checks.
            - name: QASSAY_GRACE_SECONDS
              value: "1800"
          resources:
            requests:
              cpu: 2
              memory: 4Gi
              ephemeral-storage: 2Gi
            limits:
              cpu: 2
              # 6 slots of 4 GiB, 2 readers of 1 GiB, and 2 GiB for the server.
              memory: 28Gi
              ephemeral-storage: 2Gi
          volumeMounts:
            - name: kernels
              mountPath: /var/cache/numba
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
        - name: kernels
          emptyDir:
            sizeLimit: 256Mi
---
apiVersion: v1
kind: Service
metadata:
  name: discovery
spec:
  selector:
    app.kubernetes.io/name: discovery
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: discovery
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: discovery
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: discovery
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: discovery
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: discovery
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: gateway
      ports:
        - port: 9770
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: runner-cpu
      ports:
        - port: 9770
