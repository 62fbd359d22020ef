# Lists every gateway, for KEDA to ask each.
apiVersion: v1
kind: Service
metadata:
  name: gateway-demand
spec:
  clusterIP: None
  # A gateway that is draining still has jobs.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: gateway
  ports:
    - name: metrics
      port: 9464
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway-from-keda
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: gateway
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: keda
      ports:
        - port: 9464
