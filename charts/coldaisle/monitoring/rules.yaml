# A Prometheus rule file. The chart's PrometheusRule is made from it.
#
# Every rule reads the operator's metrics, so the number of scheduler replicas changes nothing.
# `instance` and `pod` are dropped, so that an alert stays the same one when that pod is replaced.
groups:
  - name: coldaisle
    rules:
      - alert: ColdaisleCoolingIncident
        expr: max without (instance, pod) (coldaisle_cooling_incident) == 1
        labels:
          severity: critical
        annotations:
          summary: A zone's cooling has failed.
          description: >-
            Inlets of zone {{ $labels.zone }} rose together, by more than load and the set point
            explain. Check its cooling units.
            {{- with printf "max by (unit) (coldaisle_cooling_incident_unit_info{zone=%q})" $labels.zone | query | sortByLabel "unit" }}
            Failed:{{ range . }} {{ .Labels.unit }}{{ end }}.{{ end }}
            {{- with printf "topk(10, max by (rack) (coldaisle_cooling_incident_rack_info{zone=%q}))" $labels.zone | query | sortByLabel "rack" }}
            The racks include:{{ range . }} {{ .Labels.rack }}{{ end }}.{{ end }}
          runbook_url: docs/operating.md#coldaislecoolingincident

      - alert: ColdaisleHotInlet
        expr: -min without (instance, pod) (coldaisle_zone_redline_headroom_kelvin) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An inlet is over its redline.
          description: >-
            An inlet of zone {{ $labels.zone }} reads {{ $value | printf "%.1f" }} K over its
            redline.
          runbook_url: docs/operating.md#coldaislehotinlet

      - alert: ColdaisleRackOverPowerCap
        expr: max without (instance, pod) (coldaisle_zone_rack_watts - coldaisle_zone_rack_cap_watts) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A rack draws more than its power cap.
          description: >-
            Rack {{ $labels.rack }} of zone {{ $labels.zone }} draws {{ $value | printf "%.0f" }} W
            more than its cap.
          runbook_url: docs/operating.md#coldaislerackoverpowercap

      # A large hall always has a dead sensor somewhere, so this waits until advice suffers.
      - alert: ColdaisleStaleReadings
        expr: |-
          max without (instance, pod) (
            coldaisle_zone_silent_inlets > 0.2 * (coldaisle_zone_silent_inlets + coldaisle_zone_reporting_inlets)
            or
            coldaisle_zone_silent_inlets > 0 and ignoring (reason) coldaisle_advice_reason_info{reason="HotInletSilent"}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Inlets have stopped reporting.
          description: >-
            Zone {{ $labels.zone }} has no fresh reading from {{ $value }} of its inlets: over a
            fifth of them, or one of the hottest.
          runbook_url: docs/operating.md#coldaislestalereadings

      # The window is shorter than `for`, so the few pods that one restart misses raise nothing.
      - alert: ColdaisleExtenderBypassed
        expr: |-
          group without (instance, pod) (
            (
              coldaisle_extenders_ready == 0
              or
              coldaisle_bypassed == 1
              or
              sum without (extender) (rate(coldaisle_bound_pods_total{extender="bypassed"}[4m]))
                > 0.1 * sum without (extender) (rate(coldaisle_bound_pods_total[4m]))
            )
            unless on () coldaisle_shadow_mode == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pods are placed without regard to heat, or not at all.
          description: >-
            The leading scheduler has no ready extender, or binds pods without its answer. Or no
            scheduler leads, and pods that opted in stay Pending.
          runbook_url: docs/operating.md#coldaisleextenderbypassed

      # Training answers drift by itself, and gets that long to do so.
      - alert: ColdaisleModelDrift
        expr: max without (instance, pod) (coldaisle_drifted_inlets) > 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: A zone's model no longer fits its air.
          description: >-
            The model of zone {{ $labels.zone }} no longer fits {{ $value }} of its inlets, and
            training has not mended that.
          runbook_url: docs/operating.md#coldaislemodeldrift

      # Advice runs out most often because the operator is gone, and its metrics with it. For that
      # time the rule repeats its own last value.
      - record: zone:coldaisle_advice_expiry_timestamp_seconds:last
        expr: |-
          max without (instance, pod) (coldaisle_advice_expiry_timestamp_seconds)
          or
          (zone:coldaisle_advice_expiry_timestamp_seconds:last unless on () coldaisle_operator_build_info)

      - alert: ColdaisleAdviceExpired
        expr: time() - zone:coldaisle_advice_expiry_timestamp_seconds:last > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Supply advice ran out without being renewed or withdrawn.
          description: >-
            The advice for zone {{ $labels.zone }} expired {{ $value | humanizeDuration }} ago.
            Its cooling controller should be back at the fixed set point.
          runbook_url: docs/operating.md#coldaisleadviceexpired

      - alert: ColdaisleWebhookFailing
        expr: |-
          sum without (instance, pod, kind, result) (rate(coldaisle_webhook_requests_total{result="failed"}[4m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The cooling controller does not get its messages.
          description: >-
            Requests to the cooling controller keep failing, so it may miss a lower set point or
            an alert.
          runbook_url: docs/operating.md#coldaislewebhookfailing

      - alert: ColdaisleNodePowerFailed
        expr: max without (instance, pod, reason) (coldaisle_node_power_failure_info) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A node cannot be stopped or started.
          description: >-
            Node {{ $labels.node }} did not stop or start when it was asked to, or its BMC cannot
            be used. `kubectl coldaisle power` says why.
          runbook_url: docs/operating.md#coldaislenodepowerfailed

      - alert: ColdaisleCoolingUnitNotReady
        expr: |-
          max without (instance, pod, state) (coldaisle_cooling_unit_state_info{state!~"Observing|Controlling"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A cooling unit cannot be read, or does not hold what Coldaisle wrote.
          description: >-
            CoolingUnit {{ $labels.unit }} is not Ready, so the air of zone {{ $labels.zone }} is
            not raised, and that unit may not be lowered.
          runbook_url: docs/operating.md#coldaislecoolingunitnotready

      - alert: ColdaisleOperatorDown
        expr: absent(coldaisle_operator_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Coldaisle's operator is gone, or is not scraped.
          description: >-
            Nothing collects readings, renews advice, starts stopped nodes or watches for failed
            cooling, and the alerts about inlets cannot fire.
          runbook_url: docs/operating.md#coldaisleoperatordown
