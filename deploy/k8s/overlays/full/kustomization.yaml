# A shared lab with GPU pools and IBM's machines.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../components/keda
  - ../../components/gpu
  - ../../components/ibm
  - ../../components/tls
  - ../../components/monitoring
