# Lists every pod, warming and draining ones too.
apiVersion: v1
kind: Service
metadata:
  name: pod-metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/part-of: qassay
  ports:
    - name: metrics
      port: 9464
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pod-metrics
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/part-of: qassay
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9464
