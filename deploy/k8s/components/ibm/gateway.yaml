apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  template:
    spec:
      containers:
        - name: server
          env:
            - name: QASSAY_RUNNER_QPU_ADDRESS
              value: runner-qpu:9770
