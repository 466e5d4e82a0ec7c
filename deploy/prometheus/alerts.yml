# Each expression ends in its threshold. alerts_test.yml holds the unit tests.
groups:
  - name: headrace
    rules:
      - alert: HeadraceDown
        expr: up{job="headrace"} < 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A server does not answer scrapes.
          description: >-
            Read the last lines of its log. After "device ... is lost", check the GPU with
            nvidia-smi; with no last words, look for an out-of-memory kill.

      - alert: HeadraceMissing
        expr: (count(up{job="headrace"}) or vector(0)) < 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Prometheus knows of no server.
          description: >-
            Check that the pods are scheduled, which takes a free GPU, and that the scrape job is
            named headrace.

      - alert: HeadraceRestarting
        expr: changes(headrace_process_start_time_seconds[15m]) > 2
        labels: { severity: warning }
        annotations:
          summary: A server keeps restarting, and loses its stored data each time.
          description: >-
            Read the log of the previous run. If it was killed for memory, lower --host-memory or
            raise the container's limit.

      - alert: HeadraceErrors
        expr: |
          sum by (instance) (rate(headrace_request_duration_seconds_count{code=~"INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
            / sum by (instance) (rate(headrace_request_duration_seconds_count[5m])) > 0.01
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of calls fail through no mistake in the request.
          description: >-
            See which code it is on the dashboard. For INTERNAL, read the log's "failed call"
            lines; for DEADLINE_EXCEEDED, compare queue time with compute time.

      - alert: HeadraceSlow
        expr: |
          histogram_quantile(0.99, sum by (instance, op, le) (
            rate(headrace_request_duration_seconds_bucket{op=~"im2col|col2im|gather_transform|apply"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The slowest 1% of a short operation take over a second.
          description: >-
            Read the log's "slow call" lines. Time in upload or download calls for stored tensors,
            and time in the queue for another replica.

      - alert: HeadraceQueueing
        expr: |
          histogram_quantile(0.9, sum by (instance, le) (
            rate(headrace_phase_duration_seconds_bucket{phase="queue",op!="solve"}[5m]))) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A tenth of short steps wait over 100 ms for a stream.
          description: >-
            Add a GPU or a replica. If the streams are not busy, look for a client that sends a
            new expression with every call.

      - alert: HeadraceRefusing
        expr: sum by (instance, reason) (rate(headrace_refusals_total{reason=~"overloaded|memory_full|connections"}[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A server is turning work away for lack of room.
          description: >-
            For overloaded, add a replica. For memory_full, have clients free tensors, or raise
            --host-memory. For connections, find the client that leaks them, or raise
            --max-connections.

      - alert: HeadraceHostMemoryFull
        expr: headrace_memory_used_bytes{pool="host"} / headrace_memory_limit_bytes > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Host memory is over 90% full, so there is little room to store or spill.
          description: >-
            If headrace_stored_bytes only grows, a client is keeping its handles. Otherwise raise
            --host-memory.

      - alert: HeadraceSpilling
        expr: rate(headrace_spilled_bytes_total[5m]) > 1e8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Stored data does not fit a device, and keeps moving to the host and back.
          description: >-
            Raise --device-memory, add a GPU, or have clients free what they no longer use.

      - alert: HeadraceGpuHot
        expr: headrace_gpu_temperature_celsius > 85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A GPU is near the temperature at which it slows down.
          description: >-
            Check the machine's cooling, and look for thermal slowdown in nvidia-smi -q -d
            PERFORMANCE.

      - alert: HeadraceGpuSilent
        expr: headrace_gpu_sensor_age_seconds > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A GPU's driver has stopped answering.
          description: >-
            Look for Xid errors in the machine's kernel log, and move the server to another
            machine.
