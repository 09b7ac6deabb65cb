groups:
  - name: edge-spray
    rules:
      # The daemon has already waited until it is sure, so this one does not wait again.
      - alert: EdgeSprayAlarm
        expr: edge_alarm_active{alarm!~"pulse_rate|pulse_duty|valve_lag"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.pipeline }}: the alarm {{ $labels.alarm }} is raised."

      # The nozzle still sprays, though not quite as it is told.
      - alert: EdgeValveAlarm
        expr: edge_alarm_active{alarm=~"pulse_rate|pulse_duty|valve_lag"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.pipeline }}: the valve strays from its commands ({{ $labels.alarm }})."

      # Sizes are not judged meanwhile, so a bad nozzle would go unnoticed. No spray is no fault of the view.
      - alert: EdgeSpectrumInvalid
        expr: >
          edge_spectrum_valid == 0
          and on (instance, pipeline) edge_spectrum_invalid_reason{reason!="no_spray"}
          unless on (instance, pipeline) (edge_valve_open == 0 or edge_duty == 0)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.pipeline }}: the spray cannot be measured."

      - alert: EdgeSimulated
        expr: edge_pipeline_info{origin="simulated"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.pipeline }}: it measures a simulation, not a nozzle."

  - name: edge-service
    rules:
      - alert: EdgeUnreachable
        expr: up{job="edge"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the daemon does not answer."

      - alert: EdgePipelineDown
        expr: edge_up == 0 unless on (instance, pipeline) edge_state{state="finished"} == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.pipeline }}: it is not measuring."

      - alert: EdgePipelineRestarting
        expr: increase(edge_restarts_total[10m]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.pipeline }}: it keeps crashing or hanging."

      - alert: EdgeCameraUnsteady
        expr: increase(edge_camera_reopens_total[10m]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.pipeline }}: the camera keeps being lost."

      - alert: EdgeFramesDropped
        expr: rate(edge_frames_dropped_total[1m]) / rate(edge_frames_in_total[1m]) > 0.05
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.pipeline }}: {{ $value | humanizePercentage }} of frames are dropped.

      - alert: EdgeLatencyHigh
        expr: histogram_quantile(0.99, rate(edge_latency_seconds_bucket[1m])) > 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.pipeline }}: p99 latency is over 100 ms."

      - alert: EdgeLogFailing
        expr: edge_log_failing == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the log is not being written; is the disk full?"

      - alert: EdgeConfigRefused
        expr: edge_reload_refused == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the config on disk was refused, and may stop the next start."

      - alert: EdgeHot
        expr: max by (instance) (edge_temperature_celsius) > 90
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }}: the board is at {{ $value | printf "%.0f" }} °C.'
