# Opens every pod to a Prometheus in the namespace monitoring. List it after those that add pools.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod-metrics.yaml
configMapGenerator:
  - name: prometheus
    files: [alerts.yaml, prometheus.yaml]
    options:
      disableNameSuffixHash: true
components:
  - ../../common
patches:
  - target:
      kind: Deployment
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: every-deployment
      spec:
        template:
          metadata:
            annotations:
              prometheus.io/scrape: "true"
              prometheus.io/port: "9464"
