# A shared lab whose CPU pools grow with demand.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../components/keda
  - ../../components/tls
  - ../../components/monitoring
