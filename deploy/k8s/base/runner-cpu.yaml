# Users' code runs here, with no way out.
#
# A draining runner takes no new script, and a job that is draining in another pool may still send
# some. So keep at least two replicas: the budget and the rolling update then always leave one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner-cpu
  labels:
    app.kubernetes.io/name: runner-cpu
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: runner-cpu
  template:
    metadata:
      labels:
        app.kubernetes.io/name: runner-cpu
    spec:
      serviceAccountName: runner-cpu
      terminationGracePeriodSeconds: 7290
      containers:
        - name: server
          image: qassay-cpu:0.1.0
          args: [serve, runner]
          env:
            - name: QASSAY_SCRIPT_SLOTS
              value: "2"
            - name: QASSAY_PARSE_SLOTS
              value: "2"
            - name: QASSAY_EXECUTE_SLOTS
              value: "2"
            - name: QASSAY_SCRIPT_MEMORY_MIB
              value: "1024"
            - name: QASSAY_CANDIDATE_SLOTS
              value: "2"
            - name: QASSAY_CANDIDATE_MEMORY_MIB
              value: "2048"
            - name: QASSAY_WORKFLOW_SLOTS
              value: "1"
            - name: QASSAY_WORKFLOW_MEMORY_MIB
              value: "4096"
            # A workflow's validation may take 7200 s.
            - name: QASSAY_GRACE_SECONDS
              value: "7260"
          resources:
            requests:
              cpu: 2
              memory: 8Gi
              ephemeral-storage: 8Gi
            limits:
              cpu: 2
              # Twice 2 scripts, 2 parses and 2 editors' runs of 1 GiB, 2 candidates of 2 GiB, a
              # validation's two sandboxes, driver and judge of 4 GiB each, and 3 GiB for the
              # server and its zygotes.
              memory: 31Gi
              ephemeral-storage: 8Gi
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 7Gi
---
apiVersion: v1
kind: Service
metadata:
  name: runner-cpu
spec:
  selector:
    app.kubernetes.io/name: runner-cpu
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner-cpu
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runner-cpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: runner-cpu
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runner-cpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: runner-cpu
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [gateway, discovery, lint, trainability-cpu]
      ports:
        - port: 9770
