# One waiting job wakes a pool, and ten idle minutes put it back to sleep.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: runner-gpu
spec:
  scaleTargetRef:
    name: runner-gpu
  minReplicaCount: 0
  maxReplicaCount: 4
  pollingInterval: 5
  cooldownPeriod: 600
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://gateway-demand.qassay.svc:9464/demand
        aggregateFromKubeServiceEndpoints: "true"
        aggregationType: sum
        valueLocation: runner-gpu.demand
        targetValue: "1"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: trainability-gpu
spec:
  scaleTargetRef:
    name: trainability-gpu
  minReplicaCount: 0
  maxReplicaCount: 4
  pollingInterval: 5
  cooldownPeriod: 600
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://gateway-demand.qassay.svc:9464/demand
        aggregateFromKubeServiceEndpoints: "true"
        aggregationType: sum
        valueLocation: trainability-gpu.demand
        targetValue: "1"
