# These use only qassay's own labels, so they work however the pods are scraped.
groups:
  - name: qassay
    rules:
      - alert: QassayGatewayDown
        expr: absent(qassay_pool_replicas)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No gateway is reporting. Look at its pods, and at the scrape.

      - alert: QassayPoolDown
        expr: max by (pool) (qassay_pool_replicas{pool!~".*-gpu"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.pool }} has no replica serving. Look at its pods."

      - alert: QassayGpuPoolNotWaking
        expr: |
          sum by (pool) (qassay_pool_waiting{pool=~".*-gpu"}) > 0
            and max by (pool) (qassay_pool_replicas) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Jobs wait for {{ $labels.pool }} to start. Look at KEDA and the GPU nodes."

      - alert: QassayBacklog
        expr: sum by (pool) (qassay_pool_waiting) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The queue of {{ $labels.pool }} never empties. Give it more replicas."

      - alert: QassayRefusingCalls
        # A replica's refusals reach no caller: gateways and other pools ask again.
        expr: |
          sum(rate(qassay_calls_total{role="gateway", code=~".*_busy"}[5m]))
            / sum(rate(qassay_calls_total{role="gateway"}[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of calls are refused as busy. See which, and add replicas.

      - alert: QassayInternalErrors
        # A counter is born at 1, which `increase` alone would miss.
        expr: |
          sum by (method) (
            increase(qassay_calls_total{code=~".*_internal|worker_error"}[15m]) > 0
              or (qassay_calls_total{code=~".*_internal|worker_error"}
                unless qassay_calls_total offset 15m)
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.method }} failed through a fault of qassay's. The log has the stack."

      - alert: QassayZygoteRestarting
        expr: sum by (instance) (increase(qassay_zygote_losses_total[15m])) > 2
        labels:
          severity: warning
        annotations:
          summary: "A zygote of {{ $labels.instance }} keeps dying. Look at its log and memory."

      - alert: QassayWrongTokens
        expr: sum(rate(qassay_calls_total{code="unauthenticated"}[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Calls keep coming with a wrong token, a caller's or the one between services.
