# Values for the prometheus-adapter chart, which gives the autoscaler headrace_queue_seconds: a
# pod's mean wait for a stream over two minutes, or 0 if it has run nothing.
rules:
  custom:
    - seriesQuery: headrace_build_info{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: { resource: namespace }
          pod: { resource: pod }
      name:
        as: headrace_queue_seconds
      metricsQuery: |
        sum by (<<.GroupBy>>) (rate(headrace_phase_duration_seconds_sum{phase="queue",<<.LabelMatchers>>}[2m]))
          / (sum by (<<.GroupBy>>) (rate(headrace_phase_duration_seconds_count{phase="queue",<<.LabelMatchers>>}[2m])) > 0)
          or 0 * sum by (<<.GroupBy>>) (headrace_build_info{<<.LabelMatchers>>})
