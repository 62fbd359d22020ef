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
            - name: QASSAY_RUNNER_GPU_ADDRESS
              value: runner-gpu:9770
            - name: QASSAY_TRAINABILITY_GPU_ADDRESS
              value: trainability-gpu:9770
            # A new node, a pull and the warm-up.
            - name: QASSAY_WAKE_SECONDS
              value: "900"
