# One small replica of each, with no TLS and no add-on: for a first look through
# `kubectl port-forward`. It fits a cluster of 2 cores and 8 GiB, beside that cluster's own pods.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - path: sizes.yaml
  - target:
      kind: Deployment
    patch: |
      - op: replace
        path: /spec/replicas
        value: 1
