# client -> edge -> tenant -> cp -> cp-stub
#                     '-----> canvas
jobs: 4

services:
  cp-stub:
    build: go build -ldflags "-s" -o ${build}/cp-stub ./cpstub
    run: ${build}/cp-stub
    env:
      PORT: ${cp-stub.port}
      STATE_DIR: ${tmp}/cp-stub
    ready: GET /healthz
  tenant:
    build: go build -ldflags "-s -X main.gitSHA=${env.GIT_SHA:-harness}" -o ${build}/tenant ./tenant
    run: ${build}/tenant
    env:
      PORT: ${tenant.port}
      DATA_DIR: ${tmp}/tenant
      TENANT_ENV: production
      SECRETS_ENCRYPTION_KEY: harness-key
      TENANT_ORG_ID: harness-org
      ADMIN_TOKEN: harness-token
      CP_UPSTREAM_URL: ${cp.url}
      CANVAS_PROXY_URL: ${canvas.url}
      PEERS_DEADLINE: ${env.PEERS_DEADLINE:-1s}
      UPSTREAM_DEADLINE: 2s
      STORAGE_DEADLINE: 2s
      RETRY_WAIT: 40ms
    ready: GET /health
    production:
      env_file: production.env
      deliberate:
        HOST: the harness keeps to the default, loopback
        DATA_DIR: a folder is the store, so that only Go is needed; the storage variant has the servers
        DATABASE_URL: set by the storage variant
        REDIS_URL: set by the storage variant
        PEERS_DEADLINE: shortened, so that a hang takes a second
        UPSTREAM_DEADLINE: shortened likewise
        STORAGE_DEADLINE: shortened likewise
        RETRY_WAIT: shortened likewise

links:
  edge:
    upstream: ${tenant.url}
    rewrite: {host: harness-tenant.localhost, forwarded: true}
  cp:
    upstream: ${cp-stub.url}
  canvas:
    stub:
      GET /: {body: canvas}

profiles:
  slow-cp:
    - {link: cp, latency: 300ms}
  too-slow-cp:
    - {link: cp, latency: 30s}
  peer-hang:
    - {link: cp, match: GET /registry/*/peers, hang: 60s}
  peer-404:
    - {link: cp, match: GET /registry/*/peers, status: 404}
  cp-down:
    - {link: cp, down: true}

# Alpha and beta are each other's peers. Cases that create workspaces put them
# in other teams, so this pair looks the same on every copy.
setup:
  - http: POST ${edge.url}/workspaces
    headers: {Authorization: Bearer harness-token}
    json: {name: alpha, team: seeded}
    expect: {status: 201}
    save: {alpha: $.id}
  - http: POST ${edge.url}/workspaces
    headers: {Authorization: Bearer harness-token}
    json: {name: beta, team: seeded}
    expect: {status: 201}
    save: {beta: $.id}

variants:
  # Other settings, which cases ask for with `variant`.
  no-token:
    services: {tenant: {env: {ADMIN_TOKEN: null}}}
    setup: null # nobody can seed it
  real-deadline:
    services: {tenant: {env: {PEERS_DEADLINE: null}}}
  storage: # needs PostgreSQL and Redis installed
    services:
      postgres:
        run: ../internal/testservers/postgres.sh ${tmp}/postgres ${postgres.port}
        env: {PGUSER: tenant, PGPASSWORD: harness-db-password}
        ready: {log: ready to accept connections}
      redis:
        run: redis-server --bind 127.0.0.1 --port ${redis.port} --dir ${tmp} --save ""
        ready: {log: Ready to accept connections}
      tenant:
        env:
          DATA_DIR: null
          DATABASE_URL: postgres://tenant:harness-db-password@${db.addr}/postgres?sslmode=disable
          REDIS_URL: redis://${cache.addr}
    links:
      db: {upstream: "postgres://${postgres.addr}"}
      cache: {upstream: "redis://${redis.addr}"}

  # Bugs, which replays name in `fails_on`.
  swallow-errors:
    services: {tenant: {env: {TENANT_BUG: swallow-errors}}}
  lax-shape:
    services: {tenant: {env: {TENANT_BUG: lax-shape}}}
  generic-error:
    services: {tenant: {env: {TENANT_BUG: generic-error}}}
  no-deadline:
    services: {tenant: {env: {TENANT_BUG: no-deadline}}}
  retry-404:
    services: {tenant: {env: {TENANT_BUG: retry-404}}}
  retry-storm:
    services: {tenant: {env: {TENANT_BUG: retry-storm}}}
  ignore-retry-after:
    services: {tenant: {env: {TENANT_BUG: ignore-retry-after}}}
  no-idempotency-key:
    services: {tenant: {env: {TENANT_BUG: no-idempotency-key}}}
  lost-registration:
    services: {tenant: {env: {TENANT_BUG: lost-registration}}}
  guard-off:
    services: {tenant: {env: {TENANT_BUG: guard-off}}}
  expose-admin:
    services: {tenant: {env: {TENANT_BUG: expose-admin}}}
  leak-credentials:
    services: {tenant: {env: {TENANT_BUG: leak-credentials}}}
  open-without-token:
    services: {tenant: {env: {TENANT_BUG: open-without-token}}}
  unguarded-files:
    services: {tenant: {env: {TENANT_BUG: unguarded-files}}}
  token-prefix:
    services: {tenant: {env: {TENANT_BUG: token-prefix}}}
  wrapped-listing:
    services: {tenant: {env: {TENANT_BUG: wrapped-listing}}}
  renamed-field:
    services: {tenant: {env: {TENANT_BUG: renamed-field}}}
  text-mode:
    services: {tenant: {env: {TENANT_BUG: text-mode}}}
  skip-unknown-field:
    services: {tenant: {env: {TENANT_BUG: skip-unknown-field}}}
  blame-the-caller:
    services: {tenant: {env: {TENANT_BUG: blame-the-caller}}}
  write-behind:
    services: {tenant: {env: {TENANT_BUG: write-behind}}}
  wipe-on-start:
    services: {tenant: {env: {TENANT_BUG: wipe-on-start}}}
  drop-baggage:
    services: {tenant: {env: {TENANT_BUG: drop-baggage}}}
  empty-on-db-error:
    services: {tenant: {env: {TENANT_BUG: empty-on-db-error}}}
  write-twice:
    services: {tenant: {env: {TENANT_BUG: write-twice}}}
  silent-cache:
    services: {tenant: {env: {TENANT_BUG: silent-cache}}}
  stale-image:
    services:
      tenant:
        build: go build -ldflags "-s -X main.gitSHA=an-older-commit" -o ${build}/tenant ./tenant
  bare-edge:
    links: {edge: {rewrite: null}}
