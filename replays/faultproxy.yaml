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
      RETRY_WAIT: 40ms
    ready: GET /health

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
  stale-image:
    services:
      tenant:
        build: go build -ldflags "-s -X main.gitSHA=an-older-commit" -o ${build}/tenant ./tenant
  bare-edge:
    links: {edge: {rewrite: null}}
