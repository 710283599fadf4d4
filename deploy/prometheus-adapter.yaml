# A rule for prometheus-adapter's configuration. An idle replica reports 0, not NaN.
rules:
  - seriesQuery: fieldmark_queue_seconds_sum{namespace!="",pod!=""}
    resources:
      overrides:
        namespace: {resource: namespace}
        pod: {resource: pod}
    name: {as: mean_queue_seconds}
    metricsQuery: >-
      sum by (<<.GroupBy>>) (rate(fieldmark_queue_seconds_sum{<<.LabelMatchers>>}[2m]))
      / clamp_min(sum by (<<.GroupBy>>) (rate(fieldmark_queue_seconds_count{<<.LabelMatchers>>}[2m])), 1)
