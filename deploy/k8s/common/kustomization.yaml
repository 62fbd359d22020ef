# What every object and pod has. The base includes it, and so does each component that adds some.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: qassay
labels:
  - pairs:
      app.kubernetes.io/part-of: qassay
    includeTemplates: true
patches:
  - path: deployment.yaml
    target:
      kind: Deployment
  - path: pool-service.yaml
    target:
      kind: Service
      name: discovery|lint|runner-.*|trainability-.*
  - path: service-account.yaml
    target:
      kind: ServiceAccount
  - path: disruption-budget.yaml
    target:
      kind: PodDisruptionBudget
