# A rule for prometheus-adapter's configuration: the share of the time, from 0 to 1, that a
# replica's workers have a batch.
rules:
  - seriesQuery: fieldmark_worker_busy_seconds_total{namespace!="",pod!=""}
    resources:
      overrides:
        namespace: {resource: namespace}
        pod: {resource: pod}
    name: {as: worker_utilization}
    metricsQuery: >-
      max by (<<.GroupBy>>) (rate(fieldmark_worker_busy_seconds_total{<<.LabelMatchers>>}[2m]))
