# promtool test rules alerts_test.yml
#
# Each alert must fire for the instance "bad" and not for "good", and not in the first minute.
rule_files: [alerts.yml]

tests:
  - name: HeadraceDown
    interval: 1m
    input_series:
      - { series: 'up{instance="bad",job="headrace"}', values: 0x30 }
      - { series: 'up{instance="good",job="headrace"}', values: 1x30 }
    alert_rule_test:
      - { alertname: HeadraceDown, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceDown"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceDown",alertstate="firing",severity="critical",instance="bad",job="headrace"}'
            value: 1

  - name: HeadraceMissing
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x30 }
    alert_rule_test:
      - { alertname: HeadraceMissing, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceMissing"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceMissing",alertstate="firing",severity="critical"}'
            value: 1

  - name: HeadraceRestarting
    interval: 1m
    input_series:
      - { series: 'headrace_process_start_time_seconds{instance="bad"}', values: 0+60x30 }
      - { series: 'headrace_process_start_time_seconds{instance="good"}', values: 0x15 900x15 }
    alert_rule_test:
      - { alertname: HeadraceRestarting, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceRestarting"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceRestarting",alertstate="firing",severity="warning",instance="bad"}'
            value: 1

  - name: HeadraceErrors
    interval: 1m
    input_series:
      - { series: 'headrace_request_duration_seconds_count{instance="bad",code="OK"}', values: 0+100x30 }
      - { series: 'headrace_request_duration_seconds_count{instance="good",code="OK"}', values: 0+100x30 }
      - { series: 'headrace_request_duration_seconds_count{instance="bad",code="INTERNAL"}', values: 0+5x30 }
      - { series: 'headrace_request_duration_seconds_count{instance="good",code="INTERNAL"}', values: 0x30 }
      - { series: 'headrace_request_duration_seconds_count{instance="bad",code="INVALID_ARGUMENT"}', values: 0x30 }
      - { series: 'headrace_request_duration_seconds_count{instance="good",code="INVALID_ARGUMENT"}', values: 0+50x30 }
    alert_rule_test:
      - { alertname: HeadraceErrors, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceErrors"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceErrors",alertstate="firing",severity="critical",instance="bad"}'
            value: 1

  - name: HeadraceSlow
    interval: 1m
    input_series:
      - { series: 'headrace_request_duration_seconds_bucket{instance="bad",op="im2col",le="0.5"}', values: 0+50x30 }
      - { series: 'headrace_request_duration_seconds_bucket{instance="good",op="im2col",le="0.5"}', values: 0+100x30 }
      - { series: 'headrace_request_duration_seconds_bucket{instance="bad",op="im2col",le="5"}', values: 0+100x30 }
      - { series: 'headrace_request_duration_seconds_bucket{instance="good",op="im2col",le="5"}', values: 0+100x30 }
      - { series: 'headrace_request_duration_seconds_bucket{instance="bad",op="im2col",le="+Inf"}', values: 0+100x30 }
      - { series: 'headrace_request_duration_seconds_bucket{instance="good",op="im2col",le="+Inf"}', values: 0+100x30 }
    alert_rule_test:
      - { alertname: HeadraceSlow, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceSlow"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceSlow",alertstate="firing",severity="warning",instance="bad",op="im2col"}'
            value: 1

  - name: HeadraceQueueing
    interval: 1m
    input_series:
      - { series: 'headrace_phase_duration_seconds_bucket{instance="bad",phase="queue",le="0.05"}', values: 0+50x30 }
      - { series: 'headrace_phase_duration_seconds_bucket{instance="good",phase="queue",le="0.05"}', values: 0+100x30 }
      - { series: 'headrace_phase_duration_seconds_bucket{instance="bad",phase="queue",le="0.5"}', values: 0+100x30 }
      - { series: 'headrace_phase_duration_seconds_bucket{instance="good",phase="queue",le="0.5"}', values: 0+100x30 }
      - { series: 'headrace_phase_duration_seconds_bucket{instance="bad",phase="queue",le="+Inf"}', values: 0+100x30 }
      - { series: 'headrace_phase_duration_seconds_bucket{instance="good",phase="queue",le="+Inf"}', values: 0+100x30 }
    alert_rule_test:
      - { alertname: HeadraceQueueing, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceQueueing"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceQueueing",alertstate="firing",severity="warning",instance="bad"}'
            value: 1

  - name: HeadraceRefusing
    interval: 1m
    input_series:
      - { series: 'headrace_refusals_total{instance="bad",reason="overloaded"}', values: 0+120x30 }
      - { series: 'headrace_refusals_total{instance="good",reason="overloaded"}', values: 0+6x30 }
    alert_rule_test:
      - { alertname: HeadraceRefusing, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceRefusing"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceRefusing",alertstate="firing",severity="warning",instance="bad",reason="overloaded"}'
            value: 1

  - name: HeadraceHostMemoryFull
    interval: 1m
    input_series:
      - { series: 'headrace_memory_used_bytes{instance="bad",pool="host"}', values: 95x30 }
      - { series: 'headrace_memory_used_bytes{instance="good",pool="host"}', values: 85x30 }
      - { series: 'headrace_memory_limit_bytes{instance="bad",pool="host"}', values: 100x30 }
      - { series: 'headrace_memory_limit_bytes{instance="good",pool="host"}', values: 100x30 }
    alert_rule_test:
      - { alertname: HeadraceHostMemoryFull, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceHostMemoryFull"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceHostMemoryFull",alertstate="firing",severity="warning",instance="bad",pool="host"}'
            value: 1

  - name: HeadraceSpilling
    interval: 1m
    input_series:
      - { series: 'headrace_spilled_bytes_total{instance="bad"}', values: 0+12000000000x30 }
      - { series: 'headrace_spilled_bytes_total{instance="good"}', values: 0+1000000x30 }
    alert_rule_test:
      - { alertname: HeadraceSpilling, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceSpilling"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceSpilling",alertstate="firing",severity="warning",instance="bad"}'
            value: 1

  - name: HeadraceGpuHot
    interval: 1m
    input_series:
      - { series: 'headrace_gpu_temperature_celsius{instance="bad"}', values: 90x30 }
      - { series: 'headrace_gpu_temperature_celsius{instance="good"}', values: 70x30 }
    alert_rule_test:
      - { alertname: HeadraceGpuHot, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceGpuHot"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceGpuHot",alertstate="firing",severity="warning",instance="bad"}'
            value: 1

  - name: HeadraceGpuSilent
    interval: 1m
    input_series:
      - { series: 'headrace_gpu_sensor_age_seconds{instance="bad"}', values: 0+60x30 }
      - { series: 'headrace_gpu_sensor_age_seconds{instance="good"}', values: 1x30 }
    alert_rule_test:
      - { alertname: HeadraceGpuSilent, eval_time: 1m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="HeadraceGpuSilent"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="HeadraceGpuSilent",alertstate="firing",severity="critical",instance="bad"}'
            value: 1
