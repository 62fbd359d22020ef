# Jobs with `backend: cupy`, and those with `auto` while a slot here is free.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainability-gpu
  labels:
    app.kubernetes.io/name: trainability-gpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trainability-gpu
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trainability-gpu
    spec:
      serviceAccountName: trainability-gpu
      terminationGracePeriodSeconds: 1260
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: server
          image: qassay-trainability-gpu:0.1.0
          args: [serve, trainability]
          env:
            - name: QASSAY_RUNNER_ADDRESS
              value: runner-cpu:9770
            # Without a working card, the pod never turns ready.
            - name: QASSAY_REQUIRE_GPU
              value: "1"
            # One job has the whole card.
            - name: QASSAY_JOB_SLOTS
              value: "1"
            - name: QASSAY_JOB_THREADS
              value: "2"
            - name: QASSAY_JOB_MEMORY_MIB
              value: "4096"
            # A job's limit is 1200 s.
            - name: QASSAY_GRACE_SECONDS
              value: "1230"
          resources:
            requests:
              cpu: 2
              memory: 6Gi
              ephemeral-storage: 2Gi
            limits:
              cpu: 2
              # 1 slot of 4 GiB, twice, since a scaling study runs a size on each thread, and 4
              # GiB for the server and CUDA.
              memory: 12Gi
              ephemeral-storage: 2Gi
              nvidia.com/gpu: 1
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
  name: trainability-gpu
spec:
  selector:
    app.kubernetes.io/name: trainability-gpu
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trainability-gpu
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trainability-gpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trainability-gpu
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: trainability-gpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: trainability-gpu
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
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway-to-trainability-gpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: gateway
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: trainability-gpu
      ports:
        - port: 9770
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runner-cpu-from-trainability-gpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: runner-cpu
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: trainability-gpu
      ports:
        - port: 9770
