# Adapts an overlay to a cluster whose pods have IPv6 addresses. List it as the last component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: every-deployment
      spec:
        template:
          spec:
            containers:
              - name: server
                env:
                  - name: QASSAY_HOST
                    value: "::"
  # HTTPS to public addresses: IPv6 ones, and IPv4 ones through NAT64. If your cluster's own
  # addresses are public too, list them under an `except`.
  - target:
      kind: NetworkPolicy
      name: runner-qpu
    patch: |
      - op: add
        path: /spec/egress/0/to/-
        value:
          ipBlock:
            cidr: 2000::/3
      - op: add
        path: /spec/egress/0/to/-
        value:
          ipBlock:
            cidr: 64:ff9b::/96
            except:
              - 64:ff9b::a00:0/104
              - 64:ff9b::6440:0/106
              - 64:ff9b::a9fe:0/112
              - 64:ff9b::ac10:0/108
              - 64:ff9b::c0a8:0/112
  # KEDA 2.20 cannot ask each gateway itself, since it puts a pod's IPv6 address in a URL without
  # brackets. So Prometheus adds up the gateways' demand. Put in the address of yours.
  - target:
      kind: ScaledObject
    patch: |
      - op: add
        path: /spec/triggers/0
        value:
          type: prometheus
          metricType: AverageValue
          metadata:
            serverAddress: http://prometheus-operated.monitoring.svc:9090
            # If the gateways are not scraped, that is an error and not an idle pool.
            ignoreNullValues: "false"
      - op: move
        from: /spec/triggers/1/metadata/targetValue
        path: /spec/triggers/0/metadata/threshold
      - op: remove
        path: /spec/triggers/1
  # A gateway that two jobs scrape counts once.
  - target:
      kind: ScaledObject
      name: discovery
    patch: |
      - op: add
        path: /spec/triggers/0/metadata/query
        value: sum(max by (instance) (qassay_pool_demand{pool="discovery"}))
  - target:
      kind: ScaledObject
      name: lint
    patch: |
      - op: add
        path: /spec/triggers/0/metadata/query
        value: sum(max by (instance) (qassay_pool_demand{pool="lint"}))
  - target:
      kind: ScaledObject
      name: runner-cpu
    patch: |
      - op: add
        path: /spec/triggers/0/metadata/query
        value: sum(max by (instance) (qassay_pool_demand{pool="runner-cpu"}))
  - target:
      kind: ScaledObject
      name: runner-gpu
    patch: |
      - op: add
        path: /spec/triggers/0/metadata/query
        value: sum(max by (instance) (qassay_pool_demand{pool="runner-gpu"}))
  - target:
      kind: ScaledObject
      name: trainability-cpu
    patch: |
      - op: add
        path: /spec/triggers/0/metadata/query
        value: sum(max by (instance) (qassay_pool_demand{pool="trainability-cpu"}))
  - target:
      kind: ScaledObject
      name: trainability-gpu
    patch: |
      - op: add
        path: /spec/triggers/0/metadata/query
        value: sum(max by (instance) (qassay_pool_demand{pool="trainability-gpu"}))
