rule_files: [../../systemd/alerts.yml]
evaluation_interval: 10s

tests:
  - name: an alarm fires at once, and ends with the daemon's
    interval: 10s
    input_series:
      - {series: 'edge_alarm_active{instance="a", pipeline="left", alarm="fines"}', values: 0 0 1 1 0}
    alert_rule_test:
      - {eval_time: 10s, alertname: EdgeSprayAlarm, exp_alerts: []}
      - eval_time: 20s
        alertname: EdgeSprayAlarm
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, pipeline: left, alarm: fines}
            exp_annotations: {summary: "a left: the alarm fines is raised."}
      - {eval_time: 40s, alertname: EdgeSprayAlarm, exp_alerts: []}

  - name: a leak is critical, and a valve that strays is a warning
    interval: 10s
    input_series:
      - {series: 'edge_alarm_active{instance="a", pipeline="left", alarm="leak"}', values: 1 1}
      - {series: 'edge_alarm_active{instance="a", pipeline="left", alarm="valve_lag"}', values: 1 1}
      - {series: 'edge_alarm_active{instance="a", pipeline="left", alarm="pulse_duty"}', values: 0 0}
    alert_rule_test:
      - eval_time: 10s
        alertname: EdgeSprayAlarm
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, pipeline: left, alarm: leak}
            exp_annotations: {summary: "a left: the alarm leak is raised."}
      - eval_time: 10s
        alertname: EdgeValveAlarm
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pipeline: left, alarm: valve_lag}
            exp_annotations: {summary: "a left: the valve strays from its commands (valve_lag)."}

  - name: a bad view counts even as its reason changes, but no spray and a closed valve do not
    interval: 10s
    input_series:
      - {series: 'edge_spectrum_valid{instance="a", pipeline="left"}', values: 0x20}
      - {series: 'edge_spectrum_invalid_reason{instance="a", pipeline="left", reason="clipping"}', values: 1x6 stale}
      - {series: 'edge_spectrum_invalid_reason{instance="a", pipeline="left", reason="fouled_window"}', values: _x7 1x13}
      - {series: 'edge_spectrum_valid{instance="a", pipeline="idle"}', values: 0x20}
      - {series: 'edge_spectrum_invalid_reason{instance="a", pipeline="idle", reason="no_spray"}', values: 1x20}
      - {series: 'edge_spectrum_valid{instance="a", pipeline="shut"}', values: 0x20}
      - {series: 'edge_spectrum_invalid_reason{instance="a", pipeline="shut", reason="too_few_drops"}', values: 1x20}
      - {series: 'edge_valve_open{instance="a", pipeline="shut"}', values: 0x20}
      - {series: 'edge_spectrum_valid{instance="a", pipeline="off"}', values: 0x20}
      - {series: 'edge_spectrum_invalid_reason{instance="a", pipeline="off", reason="too_few_drops"}', values: 1x20}
      - {series: 'edge_valve_open{instance="a", pipeline="off"}', values: 1x20}
      - {series: 'edge_duty{instance="a", pipeline="off"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 110s, alertname: EdgeSpectrumInvalid, exp_alerts: []}
      - eval_time: 2m
        alertname: EdgeSpectrumInvalid
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pipeline: left}
            exp_annotations: {summary: "a left: the spray cannot be measured."}

  - name: the simulator was left in the config
    interval: 10s
    input_series:
      - {series: 'edge_pipeline_info{instance="a", pipeline="left", origin="simulated"}', values: 1x100}
      - {series: 'edge_pipeline_info{instance="a", pipeline="right", origin="live"}', values: 1x100}
    alert_rule_test:
      - {eval_time: 14m, alertname: EdgeSimulated, exp_alerts: []}
      - eval_time: 15m
        alertname: EdgeSimulated
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pipeline: left, origin: simulated}
            exp_annotations: {summary: "a left: it measures a simulation, not a nozzle."}

  - name: only edge's own targets count, and a short gap does not
    interval: 10s
    input_series:
      - {series: 'up{instance="a", job="edge"}', values: 1 0 0 1 0x10}
      - {series: 'up{instance="b", job="node"}', values: 0x14}
    alert_rule_test:
      - {eval_time: 90s, alertname: EdgeUnreachable, exp_alerts: []}
      - eval_time: 100s
        alertname: EdgeUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, job: edge}
            exp_annotations: {summary: "a: the daemon does not answer."}

  - name: a pipeline is down unless its source has ended
    interval: 10s
    input_series:
      - {series: 'edge_up{instance="a", pipeline="left"}', values: 1 0x10}
      - {series: 'edge_state{instance="a", pipeline="left", state="finished"}', values: 0x11}
      - {series: 'edge_up{instance="a", pipeline="clip"}', values: 0x11}
      - {series: 'edge_state{instance="a", pipeline="clip", state="finished"}', values: 1x11}
    alert_rule_test:
      - {eval_time: 30s, alertname: EdgePipelineDown, exp_alerts: []}
      - eval_time: 40s
        alertname: EdgePipelineDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, pipeline: left}
            exp_annotations: {summary: "a left: it is not measuring."}

  - name: three restarts or reopens count, and two do not
    interval: 10s
    input_series:
      - {series: 'edge_restarts_total{instance="a", pipeline="left"}', values: 0x60 1 2x10 3x70}
      - {series: 'edge_camera_reopens_total{instance="a", pipeline="left"}', values: 0x60 1 2x10 3x70}
    alert_rule_test:
      - {eval_time: 12m, alertname: EdgePipelineRestarting, exp_alerts: []}
      - {eval_time: 12m, alertname: EdgeCameraUnsteady, exp_alerts: []}
      - eval_time: 13m
        alertname: EdgePipelineRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pipeline: left}
            exp_annotations: {summary: "a left: it keeps crashing or hanging."}
      - eval_time: 13m
        alertname: EdgeCameraUnsteady
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pipeline: left}
            exp_annotations: {summary: "a left: the camera keeps being lost."}
      - {eval_time: 23m, alertname: EdgePipelineRestarting, exp_alerts: []}

  - name: a tenth of the frames is too many, but a hundredth or no frames at all is not
    interval: 10s
    input_series:
      - {series: 'edge_frames_in_total{instance="a", pipeline="left"}', values: 0+20000x30}
      - {series: 'edge_frames_dropped_total{instance="a", pipeline="left"}', values: 0+2000x30}
      - {series: 'edge_frames_in_total{instance="a", pipeline="right"}', values: 0+20000x30}
      - {series: 'edge_frames_dropped_total{instance="a", pipeline="right"}', values: 0+200x30}
      - {series: 'edge_frames_in_total{instance="a", pipeline="idle"}', values: 0x30}
      - {series: 'edge_frames_dropped_total{instance="a", pipeline="idle"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: EdgeFramesDropped, exp_alerts: []}
      - eval_time: 4m
        alertname: EdgeFramesDropped
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pipeline: left}
            exp_annotations: {summary: "a left: 10% of frames are dropped."}

  - name: one message in twenty is late
    interval: 10s
    input_series:
      - {series: 'edge_latency_seconds_bucket{instance="a", pipeline="left", le="0.1"}', values: 0+950x30}
      - {series: 'edge_latency_seconds_bucket{instance="a", pipeline="left", le="0.25"}', values: 0+1000x30}
      - {series: 'edge_latency_seconds_bucket{instance="a", pipeline="left", le="+Inf"}', values: 0+1000x30}
      - {series: 'edge_latency_seconds_bucket{instance="a", pipeline="right", le="0.1"}', values: 0+999x30}
      - {series: 'edge_latency_seconds_bucket{instance="a", pipeline="right", le="0.25"}', values: 0+1000x30}
      - {series: 'edge_latency_seconds_bucket{instance="a", pipeline="right", le="+Inf"}', values: 0+1000x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: EdgeLatencyHigh, exp_alerts: []}
      - eval_time: 4m
        alertname: EdgeLatencyHigh
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pipeline: left}
            exp_annotations: {summary: "a left: p99 latency is over 100 ms."}

  - name: the disk fills, and is cleared
    interval: 10s
    input_series:
      - {series: 'edge_log_failing{instance="a"}', values: 0 1x10 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: EdgeLogFailing, exp_alerts: []}
      - eval_time: 70s
        alertname: EdgeLogFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a: the log is not being written; is the disk full?"}
      - {eval_time: 2m, alertname: EdgeLogFailing, exp_alerts: []}

  - name: a reload is refused, and then mended
    interval: 10s
    input_series:
      - {series: 'edge_reload_refused{instance="a"}', values: 0 1 0}
    alert_rule_test:
      - eval_time: 10s
        alertname: EdgeConfigRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a: the config on disk was refused, and may stop the next start."}
      - {eval_time: 20s, alertname: EdgeConfigRefused, exp_alerts: []}

  - name: a hot board gives one alert for all its zones
    interval: 10s
    input_series:
      - {series: 'edge_temperature_celsius{instance="a", zone="cpu"}', values: 80 92x10}
      - {series: 'edge_temperature_celsius{instance="a", zone="gpu"}', values: 80 95.2x10}
      - {series: 'edge_temperature_celsius{instance="b", zone="cpu"}', values: 70x11}
    alert_rule_test:
      - {eval_time: 1m, alertname: EdgeHot, exp_alerts: []}
      - eval_time: 70s
        alertname: EdgeHot
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a: the board is at 95 °C."}
