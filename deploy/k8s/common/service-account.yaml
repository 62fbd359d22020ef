apiVersion: v1
kind: ServiceAccount
metadata:
  name: every-account
automountServiceAccountToken: false
