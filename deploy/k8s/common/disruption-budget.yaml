apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: every-budget
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
