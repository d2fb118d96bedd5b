# One proxy with its Postgres and a Prometheus. The variables come from .env beside this file;
# docs/deploy.md shows how to make it.
name: osbproxy

services:
  osbproxy:
    build: ../..
    command: [serve, --config=/etc/osbproxy/osbproxy.yaml, "--listen=:8080", "--admin-listen=:8081"]
    environment:
      OSBPROXY_DATABASE_URL: postgres://osbproxy@postgres:5432/osbproxy?sslmode=disable
      # Outside the URL, a password needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      OSBPROXY_ENCRYPTION_KEY: ${ENCRYPTION_KEY:?set it in .env}
      OSBPROXY_ADMIN_TOKEN: ${ADMIN_TOKEN:?set it in .env}
      BROKER_URL: ${BROKER_URL:?set it in .env}
      BROKER_USERNAME: ${BROKER_USERNAME:?set it in .env}
      BROKER_PASSWORD: ${BROKER_PASSWORD:?set it in .env}
    volumes:
      # A folder: a file mounted alone is not updated when an editor replaces it.
      - ./config:/etc/osbproxy:ro
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:8081:8081
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 70s
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:18-alpine
    environment:
      POSTGRES_USER: osbproxy
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, which stays closed while the database is first set up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=osbproxy]
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

volumes:
  postgres:
  prometheus:
