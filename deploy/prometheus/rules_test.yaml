# promtool test rules deploy/prometheus/rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: an upstream that one replica cannot reach is down, and a paused or briefly failing one is not
    interval: 1m
    input_series:
      - {series: 'osbproxy_upstream_up{instance="a", broker="sql", upstream="eu"}', values: 0x20}
      - {series: 'osbproxy_upstream_up{instance="b", broker="sql", upstream="eu"}', values: 1x20}
      - {series: 'osbproxy_upstream_paused{instance="a", broker="sql", upstream="eu"}', values: 0x20}
      - {series: 'osbproxy_upstream_up{instance="a", broker="sql", upstream="paused"}', values: 0x20}
      - {series: 'osbproxy_upstream_paused{instance="a", broker="sql", upstream="paused"}', values: 1x20}
      - {series: 'osbproxy_upstream_up{instance="a", broker="sql", upstream="brief"}', values: 1x2 0x3 1x15}
    alert_rule_test:
      - {alertname: OsbproxyUpstreamDown, eval_time: 4m}
      - alertname: OsbproxyUpstreamDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, broker: sql, upstream: eu}
            exp_annotations:
              summary: Upstream eu of broker sql is down.
              description: Requests for its instances fail. `osbproxy status` says why.

  - name: a replica that stops reporting the database's counts has lost the database
    interval: 1m
    input_series:
      - {series: 'osbproxy_unusable_schemas{instance="a", broker="sql"}', values: 0x30}
      - {series: 'osbproxy_unusable_schemas{instance="b", broker="sql"}', values: 0x30}
      - {series: 'osbproxy_bindings{instance="a", broker="sql"}', values: 0x30}
      - {series: 'osbproxy_bindings{instance="b", broker="sql"}', values: 0x10 stale}
    alert_rule_test:
      - {alertname: OsbproxyDatabaseDown, eval_time: 14m}
      - alertname: OsbproxyDatabaseDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A replica of osbproxy cannot use its database.
              description: It answers 503 to every change. Its log has the database's error.

  - name: a reload that one replica refused alerts until it is mended, for its own installation
    interval: 1m
    input_series:
      - {series: 'osbproxy_config_last_reload_successful{namespace="prod", instance="a"}', values: 0x10 1x10}
      - {series: 'osbproxy_config_last_reload_successful{namespace="prod", instance="b"}', values: 1x20}
      - {series: 'osbproxy_config_last_reload_successful{namespace="test", instance="c"}', values: 1x20}
    alert_rule_test:
      - alertname: OsbproxyReloadRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod}
            exp_annotations:
              summary: osbproxy refused its new configuration.
              description: The last good one serves until the next restart, which would fail. `osbproxy check` lists the faults.
      - {alertname: OsbproxyReloadRefused, eval_time: 12m}

  - name: an operation is stuck after three hours, however many replicas report it
    interval: 1m
    input_series:
      - {series: 'osbproxy_oldest_operation_age_seconds{instance="a", broker="sql"}', values: 0+60x200}
      - {series: 'osbproxy_oldest_operation_age_seconds{instance="b", broker="sql"}', values: 0+60x200}
    alert_rule_test:
      - {alertname: OsbproxyOperationStuck, eval_time: 180m}
      - alertname: OsbproxyOperationStuck
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: warning, broker: sql}
            exp_annotations:
              summary: An operation of broker sql has run for over 3 hours.
              description: Its instance takes no other update until it ends.

  - name: an orphan that outstays its ten minutes alerts, and is counted once
    interval: 1m
    input_series:
      - {series: 'osbproxy_credentials{instance="a", broker="sql", state="orphaned"}', values: 2x40}
      - {series: 'osbproxy_credentials{instance="b", broker="sql", state="orphaned"}', values: 2x40}
      - {series: 'osbproxy_credentials{instance="a", broker="cache", state="orphaned"}', values: 0x20 1x12 0x8}
      - {series: 'osbproxy_credentials{instance="a", broker="cache", state="live"}', values: 9x40}
    alert_rule_test:
      - {alertname: OsbproxyOrphanedCredential, eval_time: 15m}
      - alertname: OsbproxyOrphanedCredential
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: warning, broker: sql}
            exp_annotations:
              summary: Broker sql has credentials that its upstream does not revoke (2).
              description: They may still give access. `osbproxy credentials list --state orphaned` names them.

  - name: an unusable schema alerts for its broker alone
    interval: 1m
    input_series:
      - {series: 'osbproxy_unusable_schemas{instance="a", broker="sql"}', values: 1x20}
      - {series: 'osbproxy_unusable_schemas{instance="b", broker="sql"}', values: 1x20}
      - {series: 'osbproxy_unusable_schemas{instance="a", broker="cache"}', values: 0x20}
    alert_rule_test:
      - {alertname: OsbproxyUnusableSchema, eval_time: 10m}
      - alertname: OsbproxyUnusableSchema
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, broker: sql}
            exp_annotations:
              summary: Broker sql has schemas that cannot be used (1).
              description: Those plans' parameters are neither filtered nor validated. `osbproxy status` names them.

  - name: a broker that resets keys alerts at once, and other conditions do not
    interval: 1m
    input_series:
      - {series: 'osbproxy_conditions{instance="a", broker="sql", type="ResetsOmittedKeys"}', values: 0x4 1x5}
      - {series: 'osbproxy_conditions{instance="a", broker="sql", type="PlanNotFound"}', values: 1x10}
    alert_rule_test:
      - {alertname: OsbproxyBrokerResetsKeys, eval_time: 4m}
      - alertname: OsbproxyBrokerResetsKeys
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, broker: sql}
            exp_annotations:
              summary: An upstream of broker sql resets the keys that an update leaves out.
              description: Each update may lose settings. `osbproxy status` names the plan and the policy to set.

  - name: server errors alert, but not refusals, a few errors, or the 503s of a pause
    interval: 1m
    input_series:
      - {series: 'osbproxy_requests_total{instance="a", broker="sql", code="200"}', values: 0+90x20}
      - {series: 'osbproxy_requests_total{instance="b", broker="sql", code="503"}', values: 0+10x20}
      - {series: 'osbproxy_upstream_paused{instance="b", broker="sql", upstream="eu"}', values: 0x20}
      - {series: 'osbproxy_requests_total{instance="a", broker="typos", code="400"}', values: 0+99x20}
      - {series: 'osbproxy_requests_total{instance="a", broker="typos", code="500"}', values: 0+1x20}
      - {series: 'osbproxy_requests_total{instance="a", broker="paused", code="503"}', values: 0+50x20}
      - {series: 'osbproxy_upstream_paused{instance="a", broker="paused", upstream="eu"}', values: 1x20}
      - {series: 'osbproxy_requests_total{instance="a", broker="both", code="503"}', values: 0+30x20}
      - {series: 'osbproxy_requests_total{instance="a", broker="both", code="502"}', values: 0+10x20}
      - {series: 'osbproxy_upstream_paused{instance="a", broker="both", upstream="eu"}', values: 1x20}
    alert_rule_test:
      - {alertname: OsbproxyHighErrorRate, eval_time: 9m}
      - alertname: OsbproxyHighErrorRate
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, broker: sql}
            exp_annotations:
              summary: Broker sql answers 10% of its requests with a 5xx.
              description: The log's `request` lines give each status, and `refusal` where the answer is the proxy's own.
          - exp_labels: {severity: warning, broker: both}
            exp_annotations:
              summary: Broker both answers 25% of its requests with a 5xx.
              description: The log's `request` lines give each status, and `refusal` where the answer is the proxy's own.
