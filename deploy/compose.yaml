# Copy env.example to .env, fill it in, and run `docker compose up -d --build` in this folder.
x-prefect: &prefect
  image: ${IMAGE_PREFIX:-bugquarry}-stack
  init: true
  restart: unless-stopped

services:
  postgres:
    image: ${IMAGE_PREFIX:-bugquarry}-postgres
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: postgres
      args:
        BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm-slim}
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/data"]
    networks: [database]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=prefect", "--dbname=postgres"]
      interval: 5s
      retries: 60

  server:
    <<: *prefect
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: bugquarry
      args:
        BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm-slim}
    command: ["prefect", "server", "start", "--host", "0.0.0.0"]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect@postgres/postgres
      PREFECT_SERVER_API_AUTH_STRING: admin:${BUGQUARRY_UI_PASSWORD:?set it in .env}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS: "3"
      PREFECT_SERVER_TASKS_TAG_CONCURRENCY_SLOT_WAIT_SECONDS: "1"
      # Leases are kept in memory by default, and a restart would then end the runs that hold one.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
    ports: ["127.0.0.1:${BUGQUARRY_PORT:-4200}:4200"]
    networks: [default, database]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: ["CMD", "python3", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 10s
      retries: 60

  worker:
    <<: *prefect
    env_file: .env
    environment:
      PREFECT_API_URL: http://server:4200/api
      PREFECT_UI_URL: http://127.0.0.1:${BUGQUARRY_PORT:-4200}/v2
      PREFECT_API_AUTH_STRING: admin:${BUGQUARRY_UI_PASSWORD:?set it in .env}
    volumes:
      - home:/data
      # Whoever controls this container, or the server that sends it work, is root on the host.
      - /var/run/docker.sock:/var/run/docker.sock
    depends_on:
      server: {condition: service_healthy}

networks:
  database: {internal: true}

volumes:
  home:
  postgres:
