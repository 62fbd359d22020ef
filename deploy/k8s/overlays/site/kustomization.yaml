# What only you know. Put in your overlay, your registry, and in gateway.yaml your host name.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../cpu
images:
  - name: qassay-cpu
    newName: registry.example.org/qassay-cpu
  - name: qassay-runner-gpu
    newName: registry.example.org/qassay-runner-gpu
  - name: qassay-trainability-gpu
    newName: registry.example.org/qassay-trainability-gpu
patches:
  - path: gateway.yaml
