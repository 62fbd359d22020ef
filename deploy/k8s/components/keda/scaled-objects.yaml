# Each gateway counts only its own calls, so demand is summed over all of them.
# A targetValue is the slots that one replica has for the pool's jobs.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: discovery
spec:
  scaleTargetRef:
    name: discovery
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://gateway-demand.qassay.svc:9464/demand
        aggregateFromKubeServiceEndpoints: "true"
        aggregationType: sum
        valueLocation: discovery.demand
        targetValue: "2"
    - type: cpu
      metricType: Utilization
      metadata:
        value: "70"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: lint
spec:
  scaleTargetRef:
    name: lint
  minReplicaCount: 2
  maxReplicaCount: 10
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://gateway-demand.qassay.svc:9464/demand
        aggregateFromKubeServiceEndpoints: "true"
        aggregationType: sum
        valueLocation: lint.demand
        targetValue: "2"
    - type: cpu
      metricType: Utilization
      metadata:
        value: "70"
---
# Scripts that other pools send do not pass the gateway. Only utilization shows them.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: runner-cpu
spec:
  scaleTargetRef:
    name: runner-cpu
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://gateway-demand.qassay.svc:9464/demand
        aggregateFromKubeServiceEndpoints: "true"
        aggregationType: sum
        valueLocation: runner-cpu.demand
        targetValue: "1"
    - type: cpu
      metricType: Utilization
      metadata:
        value: "70"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: trainability-cpu
spec:
  scaleTargetRef:
    name: trainability-cpu
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://gateway-demand.qassay.svc:9464/demand
        aggregateFromKubeServiceEndpoints: "true"
        aggregationType: sum
        valueLocation: trainability-cpu.demand
        targetValue: "2"
    - type: cpu
      metricType: Utilization
      metadata:
        value: "70"
