# Tocsin with NATS, PostgreSQL, and Mailpit to catch its email at http://127.0.0.1:8025.
# `deploy/make-env` writes the secrets that this needs to .env.
services:
  tocsin:
    build: .
    command: [run, --config, /etc/tocsin/tocsin.yaml, --listen, "0.0.0.0:8080"]
    environment:
      TOCSIN_NATS_URL: nats://tocsin:${NATS_PASSWORD:?run deploy/make-env}@nats:4222
      TOCSIN_DATABASE_URL: postgresql://tocsin:${POSTGRES_PASSWORD:?run deploy/make-env}@postgres/tocsin
      TOCSIN_KEYS: ${TOCSIN_KEYS:?run deploy/make-env}
    volumes: ["./deploy/tocsin.yaml:/etc/tocsin/tocsin.yaml:ro"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      nats: {condition: service_healthy}
      postgres: {condition: service_healthy}
      mailpit: {condition: service_started}
    stop_grace_period: 135s  # twice the longest provider timeout, and a little more
    restart: unless-stopped

  nats:
    image: nats:2.12-alpine
    command: [--config, /etc/nats/tocsin.conf]
    environment:
      NATS_PASSWORD: ${NATS_PASSWORD:?run deploy/make-env}
      NATS_STORE_KEY: ${NATS_STORE_KEY:?run deploy/make-env}
    volumes: ["./deploy/nats.conf:/etc/nats/tocsin.conf:ro", "nats:/data"]
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: tocsin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tocsin]
      interval: 2s
      retries: 30
    restart: unless-stopped

  mailpit:
    image: axllent/mailpit:v1.27
    ports: ["127.0.0.1:8025:8025"]
    restart: unless-stopped

volumes:
  nats:
  postgres:
