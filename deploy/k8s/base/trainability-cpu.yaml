# Trainability analyses on the CPU. Scripts go to runner-cpu.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainability-cpu
  labels:
    app.kubernetes.io/name: trainability-cpu
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: trainability-cpu
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trainability-cpu
    spec:
      serviceAccountName: trainability-cpu
      terminationGracePeriodSeconds: 1260
      containers:
        - name: server
          image: qassay-cpu:0.1.0
          args: [serve, trainability]
          env:
            - name: QASSAY_RUNNER_ADDRESS
              value: runner-cpu:9770
            - name: QASSAY_JOB_SLOTS
              value: "2"
            - name: QASSAY_JOB_THREADS
              value: "2"
            - name: QASSAY_JOB_MEMORY_MIB
              value: "4096"
            - name: QASSAY_INSPECT_SLOTS
              value: "4"
            # A job's limit is 1200 s.
            - name: QASSAY_GRACE_SECONDS
              value: "1230"
          resources:
            requests:
              cpu: 2
              memory: 4Gi
              ephemeral-storage: 2Gi
            limits:
              cpu: 2
              # 2 slots of 4 GiB, twice, since a scaling study runs a size on each thread, and 2
              # GiB for the server.
              memory: 18Gi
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
  name: trainability-cpu
spec:
  selector:
    app.kubernetes.io/name: trainability-cpu
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trainability-cpu
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trainability-cpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trainability-cpu
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: trainability-cpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: trainability-cpu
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
