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
            - name: QASSAY_TLS_CERT_FILE
              value: /etc/qassay/tls/tls.crt
            - name: QASSAY_TLS_KEY_FILE
              value: /etc/qassay/tls/tls.key
          volumeMounts:
            - name: tls
              mountPath: /etc/qassay/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: qassay-tls
            defaultMode: 0440
