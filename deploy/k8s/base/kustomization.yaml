# The gateway and every CPU pool, two replicas of each.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - gateway.yaml
  - discovery.yaml
  - lint.yaml
  - runner-cpu.yaml
  - trainability-cpu.yaml
components:
  - ../common
