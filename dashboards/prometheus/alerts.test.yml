# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
- name: ToolshakeDown fires
  interval: 1m
  input_series:
  - {series: 'up{job="toolshake",instance="a"}', values: '0x40'}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeDown",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 1}
- name: ToolshakeDown stays quiet
  interval: 1m
  input_series:
  - {series: 'up{job="toolshake",instance="a"}', values: 1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeDown",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 0}
- name: ToolshakeLosingRecords fires
  interval: 1m
  input_series:
  - {series: 'toolshake_dropped_total{kind="exchanges"}', values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeLosingRecords",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 1}
- name: ToolshakeLosingRecords stays quiet
  interval: 1m
  input_series:
  - {series: 'toolshake_dropped_total{kind="exchanges"}', values: 7x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeLosingRecords",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 0}
- name: ToolshakeUpstreamFailing fires
  interval: 1m
  input_series:
  - {series: 'toolshake_exchanges_total{model="m",result="ok"}', values: 0+9x40}
  - {series: 'toolshake_exchanges_total{model="m",result="failed"}', values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeUpstreamFailing",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 1}
- name: ToolshakeUpstreamFailing stays quiet
  interval: 1m
  input_series:
  - {series: 'toolshake_exchanges_total{model="m",result="ok"}', values: 0+9x40}
  - {series: 'toolshake_exchanges_total{model="m",result="chaos"}', values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeUpstreamFailing",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 0}
- name: ToolshakeToolFlagged fires
  interval: 1m
  input_series:
  - {series: 'toolshake_calls_total{tool="t"}', values: 0+9x40}
  - {series: 'toolshake_flagged_calls_total{tool="t"}', values: 0+3x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeToolFlagged",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 1}
- name: ToolshakeToolFlagged stays quiet
  interval: 1m
  input_series:
  - {series: 'toolshake_calls_total{tool="t"}', values: 0+1x40}
  - {series: 'toolshake_flagged_calls_total{tool="t"}', values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeToolFlagged",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 0}
- name: ToolshakeBlocking fires
  interval: 1m
  input_series:
  - {series: 'toolshake_exchanges_total{model="m",result="ok"}', values: 0+10x40}
  - {series: toolshake_blocks_total, values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeBlocking",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 1}
- name: ToolshakeBlocking stays quiet
  interval: 1m
  input_series:
  - {series: 'toolshake_exchanges_total{model="m",result="ok"}', values: 0+100x40}
  - {series: toolshake_blocks_total, values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeBlocking",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 0}
- name: ToolshakeUnchecked fires
  interval: 1m
  input_series:
  - {series: 'toolshake_exchanges_total{model="m",result="ok"}', values: 0+10x40}
  - {series: toolshake_unchecked_total, values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeUnchecked",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 1}
- name: ToolshakeUnchecked stays quiet
  interval: 1m
  input_series:
  - {series: 'toolshake_exchanges_total{model="m",result="ok"}', values: 0+100x40}
  - {series: toolshake_unchecked_total, values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeUnchecked",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 0}
- name: ToolshakeChaosOn fires
  interval: 1m
  input_series:
  - {series: 'toolshake_chaos_total{perturber="typos"}', values: 0+1x40}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeChaosOn",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 1}
- name: ToolshakeChaosOn stays quiet
  interval: 1m
  input_series:
  - {series: 'toolshake_chaos_total{perturber="typos"}', values: 0+1x10 10x30}
  promql_expr_test:
  - expr: count(ALERTS{alertname="ToolshakeChaosOn",alertstate="firing"}) or vector(0)
    eval_time: 40m
    exp_samples:
    - {labels: '{}', value: 0}
