# toolshake with Postgres, Prometheus and Grafana. See docs/deployment.md for the four variables.
name: toolshake

services:
  toolshake:
    build: .
    environment:
      TOOLSHAKE_UPSTREAM: ${TOOLSHAKE_UPSTREAM:?set it to the model's base URL}
      TOOLSHAKE_MODE: ${TOOLSHAKE_MODE:-observe}
      TOOLSHAKE_RULES: ${TOOLSHAKE_RULES:-}
      TOOLSHAKE_WORKERS: ${TOOLSHAKE_WORKERS:-1}
      TOOLSHAKE_ADMIN_TOKEN: ${TOOLSHAKE_ADMIN_TOKEN:?set it to a long random string}
      # The password stays out of the URL, so it may hold any character.
      TOOLSHAKE_DB: postgresql://toolshake@postgres/toolshake
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - toolshake:/data
    depends_on:
      postgres:
        condition: service_healthy
    # The drain takes up to 30 s: 20 for open replies, 5 for shadows and 5 for records.
    stop_grace_period: 40s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  postgres:
    image: postgres:17-bookworm
    environment:
      POSTGRES_USER: toolshake
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, toolshake]
      interval: 5s
      retries: 12
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./dashboards/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    secrets: [admin_token]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to the password for Grafana's admin}
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./dashboards/grafana/provisioning:/etc/grafana/provisioning:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]
    restart: unless-stopped

secrets:
  admin_token:
    environment: TOOLSHAKE_ADMIN_TOKEN

volumes:
  toolshake:
  postgres:
  prometheus:
  grafana:
