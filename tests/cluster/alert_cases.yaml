# For `promtool test rules`. Each series has one value a minute.
rule_files: [../../deploy/k8s/components/monitoring/alerts.yaml]
tests:
  - name: A healthy lab, with its GPU pool asleep and a short queue
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x40}
      - {series: 'qassay_pool_replicas{pool="runner-gpu"}', values: 0x40}
      - {series: 'qassay_pool_waiting{pool="runner-gpu"}', values: 0x40}
      - {series: 'qassay_pool_waiting{pool="lint"}', values: 0x30 5x10}
      - {series: 'qassay_calls_total{role="gateway", code="ok"}', values: 0+100x40}
      - {series: 'qassay_calls_total{role="gateway", code="lint_busy"}', values: 0+1x40}
      - {series: 'qassay_calls_total{role="service", code="runner_busy"}', values: 0+600x40}
      - {series: 'qassay_calls_total{code="lint_internal"}', values: 1x40}
      - {series: 'qassay_zygote_losses_total', values: 1x40}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
  - name: No gateway
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x20}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayGatewayDown"}', value: 1}]
  - name: No replica
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x30 0x10}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayPoolDown"}', value: 1}]
  - name: No GPU node
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="runner-gpu"}', values: 0x40}
      - {series: 'qassay_pool_waiting{pool="runner-gpu"}', values: 0x25 1x15}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayGpuPoolNotWaking"}', value: 1}]
  - name: A long queue
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x40}
      - {series: 'qassay_pool_waiting{pool="lint"}', values: 5x40}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayBacklog"}', value: 1}]
  - name: Refusals
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x40}
      - {series: 'qassay_calls_total{role="gateway", code="ok"}', values: 0+100x40}
      - {series: 'qassay_calls_total{role="gateway", code="lint_busy"}', values: 0+10x40}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayRefusingCalls"}', value: 1}]
  - name: A first fault of ours
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x40}
      - {series: 'qassay_calls_total{code="lint_internal"}', values: _x35 1x5}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayInternalErrors"}', value: 1}]
  - name: Another
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x40}
      - {series: 'qassay_calls_total{code="worker_error"}', values: 1x35 2x5}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayInternalErrors"}', value: 1}]
  - name: A dying zygote
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x40}
      - {series: 'qassay_zygote_losses_total', values: 1+1x40}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayZygoteRestarting"}', value: 1}]
  - name: A stale token
    interval: 1m
    input_series:
      - {series: 'qassay_pool_replicas{pool="lint"}', values: 2x40}
      - {series: 'qassay_calls_total{code="unauthenticated"}', values: 0+120x40}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="QassayWrongTokens"}', value: 1}]
