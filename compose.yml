# The harness as containers. Every hop crosses a link of the faultproxy service:
#
#   client -> edge -> nginx -> app -> tenant -> cp    -> cp-stub
#                                       |-----> db    -> postgres
#                                       '-----> cache -> redis
#
# The links are in replays/faultproxy.compose.yaml. docs/compose.md says how to run the gate.

x-health: &health
  interval: 1s
  timeout: 3s
  retries: 60

services:
  faultproxy:
    build:
      context: .
      args:
        GOLANG_IMAGE: ${GOLANG_IMAGE:-golang:1.26}
    # Without a token this is safe only because the API is published on loopback alone.
    command: [serve, --host, 0.0.0.0, --no-auth, --links-only, --config, /replays/faultproxy.compose.yaml]
    volumes:
      - ./replays:/replays:ro
    # A stopped container's name then fails at once, and is not asked of outside servers.
    dns_opt: ["ndots:1"]
    dns_search: .
    ports:
      - 127.0.0.1:${EDGE_PORT:-8080}:8080
      - 127.0.0.1:${API_PORT:-8474}:8474
      - 127.0.0.1:${TOGGLES_PORT:-9090}:9090

  nginx:
    image: ${NGINX_IMAGE:-nginx:1.28-alpine}
    volumes:
      - ./replays/compose/${NGINX_CONF:-edge.conf}:/etc/nginx/nginx.conf:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:81/"]
    depends_on:
      faultproxy: {condition: service_healthy}
      tenant: {condition: service_healthy}

  tenant:
    build:
      context: .
      dockerfile: replays/Dockerfile
      args:
        GOLANG_IMAGE: ${GOLANG_IMAGE:-golang:1.26}
        GIT_SHA: ${GIT_SHA:-harness}
    environment:
      HOST: 0.0.0.0
      PORT: "8080"
      TENANT_ENV: production
      SECRETS_ENCRYPTION_KEY: harness-key
      TENANT_ORG_ID: harness-org
      ADMIN_TOKEN: harness-token
      CP_UPSTREAM_URL: http://faultproxy:9001
      CANVAS_PROXY_URL: http://faultproxy:9002
      DATABASE_URL: postgres://tenant:harness-db-password@faultproxy:5432/tenant?sslmode=disable
      REDIS_URL: redis://faultproxy:6379
    healthcheck:
      <<: *health
      test: [CMD, /healthcheck, "http://127.0.0.1:8080/health"]
    depends_on:
      faultproxy: {condition: service_healthy}
      cp-stub: {condition: service_healthy}
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    x-faultproxy:
      production:
        env_file: replays/production.env

  cp-stub:
    build:
      context: .
      dockerfile: replays/Dockerfile
      args:
        GOLANG_IMAGE: ${GOLANG_IMAGE:-golang:1.26}
        PROGRAM: cpstub
    environment:
      HOST: 0.0.0.0
      PORT: "9090"
      STATE_DIR: /state
    healthcheck:
      <<: *health
      test: [CMD, /healthcheck, "http://127.0.0.1:9090/healthz"]

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-alpine}
    environment:
      POSTGRES_USER: tenant
      POSTGRES_PASSWORD: harness-db-password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      # Over TCP, since the image's first, temporary server answers on its socket.
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, tenant]

  redis:
    image: ${REDIS_IMAGE:-redis:7-alpine}
    command: [redis-server, --save, "", --protected-mode, "no"]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, ping]

volumes:
  postgres:
