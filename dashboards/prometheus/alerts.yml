# Each share needs 20 events in its window, so that one bad call on a quiet night wakes nobody.
groups:
  - name: toolshake
    rules:
      - alert: ToolshakeDown
        expr: up{job="toolshake"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus can't scrape {{ $labels.instance }}.
          description: Check that the proxy runs, and that the admin token is right.

      - alert: ToolshakeLosingRecords
        expr: sum (increase(toolshake_dropped_total{kind="exchanges"}[5m])) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Exchanges are not being recorded.
          description: Traffic goes on. toolshake_unrecorded_total has the reason; check the database.

      - alert: ToolshakeUpstreamFailing
        expr: |
          sum by (model) (increase(toolshake_exchanges_total{result=~"failed|rate_limited"}[10m]))
            / sum by (model) (increase(toolshake_exchanges_total[10m])) > 0.05
          and sum by (model) (increase(toolshake_exchanges_total[10m])) >= 20
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Over 5% of requests to {{ $labels.model }} fail.
          description: Faults that chaos made are not counted. The log has each cause.

      - alert: ToolshakeToolFlagged
        expr: |
          sum by (tool) (increase(toolshake_flagged_calls_total[10m]))
            / sum by (tool) (increase(toolshake_calls_total[10m])) > 0.2
          and sum by (tool) (increase(toolshake_calls_total[10m])) >= 20
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Over 20% of calls to {{ $labels.tool }} have a finding.
          description: Open /_toolshake/ for the rules and the conversations.

      - alert: ToolshakeBlocking
        expr: |
          sum (increase(toolshake_blocks_total[10m]))
            / sum (increase(toolshake_exchanges_total[10m])) > 0.05
          and sum (increase(toolshake_exchanges_total[10m])) >= 20
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The guard blocks over 5% of exchanges.
          description: Either the model got worse, or a rule is too strict. Open /_toolshake/.

      - alert: ToolshakeUnchecked
        expr: |
          sum (increase(toolshake_unchecked_total[10m]))
            / sum (increase(toolshake_exchanges_total[10m])) > 0.05
          and sum (increase(toolshake_exchanges_total[10m])) >= 20
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of exchanges miss a check.
          description: toolshake_unchecked_reasons_total says why.

      - alert: ToolshakeChaosOn
        expr: sum (increase(toolshake_chaos_total[5m])) > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: Live traffic has been perturbed for half an hour.
          description: Switch chaos off, unless this is meant.
