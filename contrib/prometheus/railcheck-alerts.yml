# Prometheus alerts on the text file that `metrics_file` names. Add this file to rule_files.
groups:
  - name: railcheck
    rules:
      - alert: RailcheckNodeDrained
        expr: railcheck_drained == 1
        labels:
          severity: warning
        annotations:
          summary: "railcheck has drained {{ $labels.instance }} (cause: {{ $labels.cause }})"
          description: "Run 'railcheck history --verdict drain' there."

      - alert: RailcheckManyNodesDrained
        expr: >
          sum by (job) (railcheck_drained) >= 3
          and sum by (job) (railcheck_drained) >= 0.05 * count by (job) (railcheck_info)
        labels:
          severity: critical
        annotations:
          summary: "railcheck has drained {{ $value }} nodes"
          description: "Look for what they share: a switch, a driver or a setting."

      - alert: RailcheckDrainWithheld
        expr: railcheck_drain_withheld == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is faulty and still in service"
          description: "max_drained is reached, or the scheduler does not answer."

      - alert: RailcheckWouldDrain
        expr: >
          sum without (severity, blame)
          (increase(railcheck_findings_total{severity="drain"}[1h])) > 0
          and railcheck_dry_run == 1
        labels:
          severity: info
        annotations:
          summary: "A dry run would have drained {{ $labels.instance }}"
          description: "Run 'railcheck history' there."

      - alert: RailcheckFabricFault
        expr: >
          sum without (severity)
          (increase(railcheck_findings_total{blame=~"fabric|path"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has met a {{ $labels.blame }} fault"
          description: "No node is drained for it. 'railcheck history' there names the peer."

      - alert: RailcheckLinkFlapping
        expr: >
          increase(railcheck_port_events_total{counter="link_downed", end="adapter"}[6h]) > 1.5
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.port }} of {{ $labels.instance }} keeps going down"
          description: "Check its cable before it costs a job."

      - alert: RailcheckPeersUnchecked
        expr: railcheck_peers_unchecked > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot check {{ $value }} of its peers"
          description: "Run 'railcheck doctor' there; a firewall is the usual cause."

      - alert: RailcheckSlowProlog
        expr: >
          increase(railcheck_hook_seconds_total{hook="prolog"}[1h])
          / increase(railcheck_hooks_total{hook="prolog"}[1h]) > 2
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Prologs on {{ $labels.instance }} take over 2 s on average"
          description: "Run 'railcheck check' there, to see what it waits for."

      # Only on nodes where `health` has run: an idle node has no other hook.
      - alert: RailcheckSilent
        expr: time() - railcheck_last_success_timestamp_seconds{hook="health"} > 3600
          unless ignoring (hook)
          time() - max without (hook) (railcheck_last_success_timestamp_seconds) <= 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "railcheck has not run on {{ $labels.instance }} for an hour"
          description: "Run 'railcheck doctor' there."
