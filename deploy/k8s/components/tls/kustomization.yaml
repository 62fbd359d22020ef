# Both of the gateway's ports speak only TLS, with the certificate in the Secret qassay-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: gateway.yaml
