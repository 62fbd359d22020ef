apiVersion: v1
kind: Service
metadata:
  name: every-pool
spec:
  clusterIP: None
  # Callers follow each replica's state themselves, so they may as well find it while it warms.
  publishNotReadyAddresses: true
  ports:
    - name: grpc
      port: 9770
