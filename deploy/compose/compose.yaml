# The server on every GPU, with Prometheus and Grafana. Nothing here asks for a credential, so every
# port is published on loopback only.
name: headrace

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # Which rotates.

services:
  headrace:
    <<: *hardened
    image: headrace
    pull_policy: build
    build:
      context: ../..
    environment:
      HEADRACE_INSECURE: "true"
      HEADRACE_LOG_FORMAT: json
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:9464:9464
    # The longest drain with the default flags. An idle server stops at once.
    stop_grace_period: 1210s
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  prometheus:
    <<: *hardened
    image: docker.io/prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *hardened
    image: docker.io/grafana/grafana:12.1.1
    # There is no account and so no password: whoever reaches the port may look, and change nothing.
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/headrace.json
    ports:
      - 127.0.0.1:3000:3000
    tmpfs: [/tmp]
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

volumes:
  prometheus:
  grafana:
