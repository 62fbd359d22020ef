# Circuit and workflow lint. Scripts go to runner-cpu.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lint
  labels:
    app.kubernetes.io/name: lint
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: lint
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lint
    spec:
      serviceAccountName: lint
      terminationGracePeriodSeconds: 180
      containers:
        - name: server
          image: qassay-cpu:0.1.0
          args: [serve, lint]
          env:
            - name: QASSAY_RUNNER_ADDRESS
              value: runner-cpu:9770
            - name: QASSAY_LINT_SLOTS
              value: "2"
            # A script, then reading its circuit, then the largest budget.
            - name: QASSAY_GRACE_SECONDS
              value: "150"
          resources:
            requests:
              cpu: 1
              memory: 512Mi
              ephemeral-storage: 2Gi
            limits:
              cpu: 2
              # 2 quick and 2 slow slots of 1 GiB, and 1 GiB for the server.
              memory: 5Gi
              ephemeral-storage: 2Gi
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
---
apiVersion: v1
kind: Service
metadata:
  name: lint
spec:
  selector:
    app.kubernetes.io/name: lint
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lint
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lint
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lint
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lint
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: lint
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
