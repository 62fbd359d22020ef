# Workflows on `ibm:` targets: the only pool with the IBM token and a way out.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner-qpu
  labels:
    app.kubernetes.io/name: runner-qpu
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: runner-qpu
  template:
    metadata:
      labels:
        app.kubernetes.io/name: runner-qpu
      annotations:
        # A lost run is never repeated, since it may have spent machine time.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      serviceAccountName: runner-qpu
      terminationGracePeriodSeconds: 7290
      containers:
        - name: server
          image: qassay-cpu:0.1.0
          args: [serve, runner]
          env:
            - name: QASSAY_ALLOW_IBM
              value: "1"
            - name: QSOLVE_IBM_TOKEN
              valueFrom:
                secretKeyRef:
                  name: qassay-ibm
                  key: token
            - name: QSOLVE_IBM_INSTANCE
              valueFrom:
                secretKeyRef:
                  name: qassay-ibm
                  key: instance
                  optional: true
            # These runs mostly wait in IBM's queue.
            - name: QASSAY_WORKFLOW_SLOTS
              value: "2"
            - name: QASSAY_WORKFLOW_MEMORY_MIB
              value: "4096"
            # A workflow's validation may take 7200 s.
            - name: QASSAY_GRACE_SECONDS
              value: "7260"
          resources:
            requests:
              cpu: 1
              memory: 4Gi
              ephemeral-storage: 11Gi
            limits:
              cpu: 2
              # 2 validations, each with two sandboxes, a driver and a judge of 4 GiB, and 2 GiB
              # for the server.
              memory: 34Gi
              ephemeral-storage: 11Gi
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 10Gi
---
apiVersion: v1
kind: Service
metadata:
  name: runner-qpu
spec:
  selector:
    app.kubernetes.io/name: runner-qpu
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner-qpu
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runner-qpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: runner-qpu
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runner-qpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: runner-qpu
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: gateway
      ports:
        - port: 9770
  egress:
    # A policy cannot name hosts, so this is HTTPS to any public address.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - port: 443
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway-to-runner-qpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: gateway
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: runner-qpu
      ports:
        - port: 9770
