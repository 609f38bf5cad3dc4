# Prometheus alert rules for HarnessWeaver. docs/monitoring.md explains the metrics.
# Every process reports the same figures for what waits in the database, hence `max` over those.
groups:
  - name: harnessweaver
    rules:
      - alert: HarnessWeaverProcessDown
        expr: up{job="harnessweaver"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} doesn't answer."
          description: Read its log. Other workers take its runs over.

      - alert: HarnessWeaverDatabaseDown
        expr: harnessweaver_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't reach the database."
          description: Runs stand still, and go on by themselves once it is back.

      - alert: HarnessWeaverUnknownOutcome
        expr: max by (harnessweaver_app) (harnessweaver_unknown_outcomes) > 0
        labels: {severity: critical}
        annotations:
          summary: "Nobody knows whether a write of {{ $labels.harnessweaver_app }} happened."
          description: Check the system that the tool writes to, and answer in the inbox.

      - alert: HarnessWeaverNoWorker
        expr: >-
          max by (harnessweaver_app) (harnessweaver_queue_depth) > 0
          and max by (harnessweaver_app) (harnessweaver_workers or harnessweaver_queue_depth * 0) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Runs of {{ $labels.harnessweaver_app }} are queued, and no worker has that app."
          description: Start a worker with its spec.

      - alert: HarnessWeaverQueueSlow
        expr: max by (harnessweaver_app) (harnessweaver_queue_oldest_age_seconds) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A run of {{ $labels.harnessweaver_app }} has been queued for over five minutes."
          description: Add workers, or raise --concurrency or the tenant's cap on running runs.

      - alert: HarnessWeaverRequestWaiting
        expr: max by (harnessweaver_app) (harnessweaver_requests_oldest_age_seconds) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A request of {{ $labels.harnessweaver_app }} has waited for over four hours."
          description: Remind its approvers, or set approvals.escalate_after.

      - alert: HarnessWeaverRunsFailing
        expr: >-
          sum by (harnessweaver_app) (rate(harnessweaver_runs_total{harnessweaver_run_status="failed"}[10m]))
          / sum by (harnessweaver_app) (rate(harnessweaver_runs_total{harnessweaver_run_status!="awaiting_approval"}[10m]))
          > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the runs of {{ $labels.harnessweaver_app }} fail."
          description: The list of runs shows their causes.

      - alert: HarnessWeaverModelErrors
        expr: >-
          sum by (gen_ai_provider_name) (rate(gen_ai_client_operation_duration_seconds_count{gen_ai_operation_name="chat", error_type!=""}[10m]))
          / sum by (gen_ai_provider_name) (rate(gen_ai_client_operation_duration_seconds_count{gen_ai_operation_name="chat"}[10m]))
          > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the calls to {{ $labels.gen_ai_provider_name }} fail."
          description: Check the provider's status, your key and your rate limits.

      - alert: HarnessWeaverModelSlow
        expr: >-
          histogram_quantile(0.95, sum by (le, gen_ai_request_model) (
            rate(gen_ai_client_operation_duration_seconds_bucket{gen_ai_operation_name="chat"}[10m])
          )) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in twenty calls to {{ $labels.gen_ai_request_model }} takes over a minute."
          description: Check the provider's status.

      - alert: HarnessWeaverSpendHigh
        expr: sum by (harnessweaver_app) (increase(harnessweaver_model_spend_usd_total[1h])) > 100
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.harnessweaver_app }} spent over $100 on models in an hour."
          description: The Spend page shows who did. A spend limit would stop it.

      - alert: HarnessWeaverNoticesFailing
        expr: max by (harnessweaver_app) (harnessweaver_notices_undelivered{harnessweaver_notice_state="retrying"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A channel of {{ $labels.harnessweaver_app }} isn't taking its notices."
          description: The log names the channel and the reason. Requests still wait in the inbox.

      - alert: HarnessWeaverNoticesGivenUp
        expr: max by (harnessweaver_app) (delta(harnessweaver_notices_undelivered{harnessweaver_notice_state="given_up"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A notice of {{ $labels.harnessweaver_app }} was given up."
          description: Mend the channel, and look in the inbox for requests that nobody was told of.

      - alert: HarnessWeaverLeaseTakeovers
        expr: sum by (harnessweaver_app) (increase(harnessweaver_lease_takeovers_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Runs of {{ $labels.harnessweaver_app }} were taken over from a silent process."
          description: A process was killed, ran out of memory or froze. A clean stop causes none.

      - alert: HarnessWeaverEventLoopLag
        expr: sum by (instance) (rate(harnessweaver_event_loop_lag_seconds_sum[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The event loop of {{ $labels.instance }} is behind more than half of the time."
          description: Look for loop_blocked in the log. If there is none, add workers.

      - alert: HarnessWeaverTriggerFailing
        expr: sum by (harnessweaver_app) (increase(harnessweaver_trigger_firings_total{harnessweaver_trigger_outcome="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A schedule or webhook of {{ $labels.harnessweaver_app }} started no run."
          description: The trigger's page gives the reason.

      - alert: HarnessWeaverScheduleOverdue
        expr: max by (harnessweaver_app) (harnessweaver_schedules_overdue_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "A schedule of {{ $labels.harnessweaver_app }} is over five minutes late."
          description: Only a process that has loaded the app fires its schedules.
