# A shared lab with GPU pools too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../components/keda
  - ../../components/gpu
  - ../../components/tls
  - ../../components/monitoring
