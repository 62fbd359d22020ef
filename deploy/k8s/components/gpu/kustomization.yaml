# GPU pools that scale from zero. It needs the keda component, and NVIDIA's device plugin.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - runner-gpu.yaml
  - trainability-gpu.yaml
  - scaled-objects.yaml
components:
  - ../../common
patches:
  - path: gateway.yaml
