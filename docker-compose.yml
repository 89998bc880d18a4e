# cp .env.example .env, fill it in, then: docker compose up --build -d --scale worker=2
# See docs/operations.md.
name: redraft

x-redraft: &redraft
  build:
    context: .
    args:
      EXTRAS: ${EXTRAS:-server,mcp,otel}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis:
      condition: service_healthy

x-redis-url: &redis-url
  REDRAFT_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 1m

services:
  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *health
      test: ["CMD-SHELL", "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s

  worker:
    <<: *redraft
    command: [redraft, worker]
    # Only workers get the providers' keys and the other settings.
    env_file:
      - {path: .env, required: false}
    environment:
      <<: *redis-url
      REDRAFT_CONFIG: ${REDRAFT_CONFIG:-/config/redraft.toml}
      REDRAFT_RECIPES_DIR: ${REDRAFT_RECIPES_DIR:-/config/recipes}
    volumes: ["models:/home/redraft/.cache", "./config:/config:ro"]
    # Calls in flight finish first. Keep this above twice REDRAFT_CALL_TIMEOUT_SECONDS (120):
    # one step may list its tools and then call its model.
    stop_grace_period: 270s
    healthcheck:
      <<: *health
      test: [CMD, python, -m, redraft.workers.health]

  api:
    <<: *redraft
    command: [redraft, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *redis-url
      REDRAFT_API_TOKEN: ${REDRAFT_API_TOKEN:?set it in .env}
    ports: ["${PUBLISH_ON:-127.0.0.1}:8000:8000"]
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as H; c = H('127.0.0.1', 8000);
          c.request('GET', '/healthz'); assert c.getresponse().status == 200

  flower:
    <<: *redraft
    command: [redraft, flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *redis-url
      FLOWER_BASIC_AUTH: redraft:${FLOWER_PASSWORD:?set it in .env}
    ports: ["${PUBLISH_ON:-127.0.0.1}:5555:5555"]
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as H; c = H('127.0.0.1', 5555);
          c.request('GET', '/healthcheck'); assert c.getresponse().status == 200

volumes:
  redis:
  models:
