# Alerts for osbproxy. docs/monitoring.md has a runbook entry for each.
#
# Every replica reports the same counts from the database, so replicas are
# combined with max or min, and only counters are summed. Keeping namespace and
# job holds two installations apart.
groups:
  - name: osbproxy
    rules:
      - alert: OsbproxyUpstreamDown
        expr: |
          min by (namespace, job, broker, upstream) (osbproxy_upstream_up unless osbproxy_upstream_paused == 1) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Upstream {{ $labels.upstream }} of broker {{ $labels.broker }} is down."
          description: "Requests for its instances fail. `osbproxy status` says why."

      - alert: OsbproxyDatabaseDown
        # A replica leaves the database's gauges out while it cannot count them.
        expr: |
          max by (namespace, job) (osbproxy_unusable_schemas unless osbproxy_bindings) >= 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A replica of osbproxy cannot use its database."
          description: "It answers 503 to every change. Its log has the database's error."

      - alert: OsbproxyReloadRefused
        expr: |
          min by (namespace, job) (osbproxy_config_last_reload_successful) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "osbproxy refused its new configuration."
          description: "The last good one serves until the next restart, which would fail. `osbproxy check` lists the faults."

      - alert: OsbproxyOperationStuck
        expr: |
          max by (namespace, job, broker) (osbproxy_oldest_operation_age_seconds) > 3 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "An operation of broker {{ $labels.broker }} has run for over 3 hours."
          description: "Its instance takes no other update until it ends."

      - alert: OsbproxyOrphanedCredential
        expr: |
          max by (namespace, job, broker) (osbproxy_credentials{state="orphaned"}) > 0
        # An orphan whose bind got no answer stays for 10 minutes on purpose,
        # and the last unbind may take a few tries.
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Broker {{ $labels.broker }} has credentials that its upstream does not revoke ({{ $value }})."
          description: "They may still give access. `osbproxy credentials list --state orphaned` names them."

      - alert: OsbproxyUnusableSchema
        expr: |
          max by (namespace, job, broker) (osbproxy_unusable_schemas) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Broker {{ $labels.broker }} has schemas that cannot be used ({{ $value }})."
          description: "Those plans' parameters are neither filtered nor validated. `osbproxy status` names them."

      - alert: OsbproxyBrokerResetsKeys
        expr: |
          max by (namespace, job, broker) (osbproxy_conditions{type="ResetsOmittedKeys"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "An upstream of broker {{ $labels.broker }} resets the keys that an update leaves out."
          description: "Each update may lose settings. `osbproxy status` names the plan and the policy to set."

      - alert: OsbproxyHighErrorRate
        # A paused upstream answers 503 on purpose, so its broker's 503s don't count.
        expr: |
          sum by (namespace, job, broker) (
            rate(osbproxy_requests_total{code=~"5.."}[5m])
            unless (
              rate(osbproxy_requests_total{code="503"}[5m])
              and on (namespace, job, broker) max_over_time(osbproxy_upstream_paused[5m]) == 1
            )
          )
          / sum by (namespace, job, broker) (rate(osbproxy_requests_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Broker {{ $labels.broker }} answers {{ $value | humanizePercentage }} of its requests with a 5xx."
          description: "The log's `request` lines give each status, and `refusal` where the answer is the proxy's own."
