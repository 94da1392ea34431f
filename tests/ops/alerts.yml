# For `promtool test rules`. Each alert has a node that raises it, and one that comes close.
rule_files: [../../contrib/prometheus/railcheck-alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - {series: 'railcheck_info{instance="a"}', values: 1x24}
      - {series: 'railcheck_info{instance="b"}', values: 1x24}
      - {series: 'railcheck_info{instance="c"}', values: 1x24}
      - {series: 'railcheck_drained{instance="a",cause="port"}', values: 1x24}
      - {series: 'railcheck_drained{instance="b",cause="port"}', values: 0x11 1x12}
      - {series: 'railcheck_drained{instance="c",cause="peer"}', values: 0x11 1x12}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RailcheckNodeDrained"})
        eval_time: 30m
        exp_samples: [{labels: '{instance="a"}', value: 1}]
      - expr: count(ALERTS{alertname="RailcheckManyNodesDrained"})
        eval_time: 30m
        exp_samples: []
      - expr: count(ALERTS{alertname="RailcheckManyNodesDrained"})
        eval_time: 2h
        exp_samples: [{labels: '{}', value: 1}]

  - interval: 5m
    input_series:
      - {series: 'railcheck_drain_withheld{instance="a"}', values: 1x24}
      - {series: 'railcheck_drain_withheld{instance="b"}', values: 0x23 1}
      - {series: 'railcheck_dry_run{instance="a"}', values: 1x24}
      - {series: 'railcheck_dry_run{instance="b"}', values: 0x24}
      - {series: 'railcheck_findings_total{instance="a",severity="drain",blame="self"}', values: 0x20 1x3}
      - {series: 'railcheck_findings_total{instance="b",severity="drain",blame="self"}', values: 0x20 1x3}
      - {series: 'railcheck_findings_total{instance="a",severity="warn",blame="path"}', values: 0x20 1x3}
      - {series: 'railcheck_findings_total{instance="b",severity="warn",blame="path"}', values: 5x24}
      - {series: 'railcheck_port_events_total{instance="a",counter="link_downed",end="adapter"}', values: 0x9 1x9 2x4}
      - {series: 'railcheck_port_events_total{instance="b",counter="link_downed",end="adapter"}', values: 7x9 8x14}
      - {series: 'railcheck_peers_unchecked{instance="a"}', values: 2x24}
      - {series: 'railcheck_peers_unchecked{instance="b"}', values: 0x20 2x3}
      - {series: 'railcheck_hooks_total{instance="a",hook="prolog"}', values: 0+1x24}
      - {series: 'railcheck_hooks_total{instance="b",hook="prolog"}', values: 0+10x24}
      - {series: 'railcheck_hook_seconds_total{instance="a",hook="prolog"}', values: 0+3x24}
      - {series: 'railcheck_hook_seconds_total{instance="b",hook="prolog"}', values: 0+3x24}
      - {series: 'railcheck_last_success_timestamp_seconds{instance="a",hook="health"}', values: 0x24}
      - {series: 'railcheck_last_success_timestamp_seconds{instance="b",hook="health"}', values: 0x24}
      - {series: 'railcheck_last_success_timestamp_seconds{instance="b",hook="prolog"}', values: 0+300x24}
      - {series: 'railcheck_last_success_timestamp_seconds{instance="c",hook="prolog"}', values: 0x24}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RailcheckDrainWithheld",alertstate="firing"})
        eval_time: 2h
        exp_samples: &only_a [{labels: '{instance="a"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="RailcheckWouldDrain",alertstate="firing"})
        eval_time: 2h
        exp_samples: *only_a
      - expr: count by (instance) (ALERTS{alertname="RailcheckFabricFault",alertstate="firing"})
        eval_time: 2h
        exp_samples: *only_a
      - expr: count by (instance) (ALERTS{alertname="RailcheckLinkFlapping",alertstate="firing"})
        eval_time: 2h
        exp_samples: *only_a
      - expr: count by (instance) (ALERTS{alertname="RailcheckPeersUnchecked",alertstate="firing"})
        eval_time: 2h
        exp_samples: *only_a
      - expr: count by (instance) (ALERTS{alertname="RailcheckSlowProlog",alertstate="firing"})
        eval_time: 2h
        exp_samples: *only_a
      - expr: count by (instance) (ALERTS{alertname="RailcheckSilent",alertstate="firing"})
        eval_time: 2h
        exp_samples: *only_a
