groups:
  - name: fieldmark
    rules:
      - alert: FieldmarkDown
        expr: absent(fieldmark_model_info)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No replica is serving.}
      - alert: FieldmarkOverloaded
        expr: rate(fieldmark_errors_total{cause="overloaded"}[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Calls are being refused for want of room. Add replicas.}
      - alert: FieldmarkQueueIsSlow
        expr: histogram_quantile(0.95, rate(fieldmark_queue_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Work waits over a second for a worker.}
      - alert: FieldmarkAccountsFail
        expr: increase(fieldmark_errors_total{cause="internal"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: Some input could not be processed.}
      - alert: FieldmarkWorkersDie
        expr: increase(fieldmark_worker_deaths_total[10m]) > 1
        labels: {severity: warning}
        annotations: {summary: Workers keep dying. Check the memory limit.}
      - alert: FieldmarkReloadFailed
        expr: increase(fieldmark_reloads_total{outcome="failed"}[30m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A reload failed, so the old models still serve, but a restart would fail."}
      - alert: FieldmarkVersionsDiffer
        expr: count by (model) (count by (model, version) (fieldmark_model_info)) > 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Replicas serve different versions of a model.}
