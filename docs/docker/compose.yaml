# Postgres and two nodes, on ports 7420 and 7421. See ../install.md.
name: squadwatch

x-node: &node
  build: { context: ../.., dockerfile: docs/docker/Dockerfile }
  init: true
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    SQUADWATCH_DATABASE_URL: postgres://squadwatch:${POSTGRES_PASSWORD:?choose a password}@postgres/squadwatch
    SQUADWATCH_MODEL:
    OPENAI_BASE_URL:
    OPENAI_API_KEY:
  command: [--demo=auto]
  # Nodes that share a database share the data directory, and the admin token in it.
  volumes: [data:/data]

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: squadwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, squadwatch]
      interval: 2s
      retries: 30
  node-1:
    <<: *node
    ports: ["127.0.0.1:7420:7420"]
  node-2:
    <<: *node
    ports: ["127.0.0.1:7421:7420"]

volumes:
  data:
  postgres:
