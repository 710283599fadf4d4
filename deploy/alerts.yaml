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
      - alert: FieldmarkSecretReloadFailed
        expr: increase(fieldmark_secret_reloads_total{outcome="failed"}[30m]) > 0
        labels: {severity: warning}
        annotations: {summary: "The new {{ $labels.secret }} could not be read, so the old ones are still in use."}
      - alert: FieldmarkRequestsFail
        expr: >-
          sum by (method) (rate(fieldmark_request_seconds_count{status=~"INTERNAL|UNKNOWN|DEADLINE_EXCEEDED|CANCELLED"}[5m]))
          / sum by (method) (rate(fieldmark_request_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of {{ $labels.method }} requests fail, time out or are abandoned."}
      # Not streams, which wait by design when they are sent more than the server can do.
      - alert: FieldmarkRequestsAreSlow
        expr: >-
          histogram_quantile(0.99, sum by (method, le)
          (rate(fieldmark_request_seconds_bucket{method=~"Classify|ModelInfer|POST .*",status="OK"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of {{ $labels.method }} requests take over a second."}
      - alert: FieldmarkPinnedVersionIsMissing
        expr: sum(rate(fieldmark_errors_total{cause="other_version"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Callers keep asking for a version of a model that a replica does not have.}
  # Each compares an hour with the same hour a day before, since the mix follows the time of day.
  # Under 1,000 accounts in either hour, a difference may be chance.
  - name: fieldmark-drift
    rules:
      - record: model_label:labels:share1h
        expr: >-
          sum by (model, label) (increase(fieldmark_labels_total[1h]))
          / on (model) group_left () (sum by (model) (increase(fieldmark_labels_total[1h])) >= 1000)
      - record: model_reason:unanswered:share1h
        expr: >-
          sum by (model, reason) (increase(fieldmark_unanswered_total[1h]))
          / on (model) group_left () (sum by (model) (increase(fieldmark_accounts_total[1h])) >= 1000)
      - alert: FieldmarkLabelMixChanged
        expr: abs(model_label:labels:share1h - model_label:labels:share1h offset 1d) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The share of {{ $labels.label }} in {{ $labels.model }}'s labels has moved by over 10 points in a day."}
      - alert: FieldmarkMoreAccountsUnanswered
        expr: model_reason:unanswered:share1h - model_reason:unanswered:share1h offset 1d > 0.1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The share of accounts that {{ $labels.model }} leaves unanswered for {{ $labels.reason }} has risen by over 10 points in a day."}
