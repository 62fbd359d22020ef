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
            - name: QASSAY_ALLOWED_HOSTS
              value: '["lab.example.org"]'
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  type: LoadBalancer
