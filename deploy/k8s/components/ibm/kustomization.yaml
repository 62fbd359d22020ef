# Lets every caller run on IBM's machines, with the account in the Secret qassay-ibm.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - runner-qpu.yaml
components:
  - ../../common
patches:
  - path: gateway.yaml
