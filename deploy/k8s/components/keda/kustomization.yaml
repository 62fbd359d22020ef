# Scales the CPU pools on demand and utilization. It needs KEDA, in the namespace keda.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - gateway-demand.yaml
  - scaled-objects.yaml
components:
  - ../../common
patches:
  # Otherwise each apply would undo the autoscaler's work.
  - target:
      kind: Deployment
      name: discovery|lint|runner-cpu|trainability-cpu
    patch: |
      - op: remove
        path: /spec/replicas
