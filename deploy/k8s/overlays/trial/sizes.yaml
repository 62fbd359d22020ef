# Each pod runs one job of a kind at a time. It asks for little CPU, and uses what is idle.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  template:
    spec:
      containers:
        - name: server
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
              ephemeral-storage: 256Mi
            limits:
              memory: 1Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lint
spec:
  template:
    spec:
      containers:
        - name: server
          env:
            - name: QASSAY_LINT_SLOTS
              value: "1"
            - name: QASSAY_LINT_WORKFLOW_MEMORY_MB
              value: "512"
          resources:
            requests:
              cpu: 50m
              memory: 384Mi
              ephemeral-storage: 256Mi
            limits:
              # A quick and a slow slot of 512 MiB, and 1 GiB for the server.
              memory: 2Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner-cpu
spec:
  template:
    spec:
      containers:
        - name: server
          env:
            - name: QASSAY_SCRIPT_SLOTS
              value: "1"
            - name: QASSAY_PARSE_SLOTS
              value: "1"
            - name: QASSAY_EXECUTE_SLOTS
              value: "1"
            - name: QASSAY_SCRIPT_MEMORY_MIB
              value: "512"
            - name: QASSAY_CANDIDATE_SLOTS
              value: "1"
            - name: QASSAY_CANDIDATE_MEMORY_MIB
              value: "512"
            - name: QASSAY_WORKFLOW_MEMORY_MIB
              value: "768"
            - name: QASSAY_EXECUTOR_MEMORY_MIB
              value: "768"
          resources:
            requests:
              cpu: 200m
              memory: 2Gi
              ephemeral-storage: 256Mi
            limits:
              # Two scripts, a parse, an editor's run and a candidate of 512 MiB, a validation's
              # four processes of 768 MiB, and 1.5 GiB for the server and its zygotes.
              memory: 7Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainability-cpu
spec:
  template:
    spec:
      containers:
        - name: server
          env:
            - name: QASSAY_JOB_SLOTS
              value: "1"
            - name: QASSAY_JOB_MEMORY_MIB
              value: "1024"
            - name: QASSAY_INSPECT_SLOTS
              value: "1"
          resources:
            requests:
              cpu: 200m
              memory: 768Mi
              ephemeral-storage: 256Mi
            limits:
              # 1 GiB for each of a job's two threads, and 1 GiB for the server.
              memory: 3Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: discovery
spec:
  template:
    spec:
      containers:
        - name: server
          env:
            - name: QASSAY_EVALUATION_SLOTS
              value: "1"
            - name: QASSAY_AUDIT_SLOTS
              value: "1"
            - name: QASSAY_CONJECTURE_SLOTS
              value: "1"
            - name: QASSAY_SCORER_MEMORY_MIB
              value: "1024"
          resources:
            requests:
              cpu: 100m
              memory: 768Mi
              ephemeral-storage: 256Mi
            limits:
              # 3 slots and a reader of 1 GiB, and 1 GiB for the server.
              memory: 5Gi
