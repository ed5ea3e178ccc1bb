# The harness on the containers of ../compose.yml. Profiles, setup and variants are those of faultproxy.yaml.
extends: faultproxy.yaml
jobs: 1

compose:
  file: ../compose.yml
  env: # free ports, so that a run can stand beside a stack that is up
    EDGE_PORT: ${port}
    API_PORT: ${port}
    TOGGLES_PORT: ${port}

x-container: &container {build: null, run: null, ready: null, production: null}

services:
  cp-stub:
    <<: *container
    port: 9090
    via: toggles
    env: null
  tenant:
    <<: *container
    port: 8080
    via: edge
    # compose.yml's own values are the ones under test. Only the short deadlines are laid over them.
    env:
      PORT: null
      DATA_DIR: null
      TENANT_ENV: null
      SECRETS_ENCRYPTION_KEY: null
      TENANT_ORG_ID: null
      ADMIN_TOKEN: null
      CP_UPSTREAM_URL: null
      CANVAS_PROXY_URL: null
  nginx: {port: 80}
  postgres: {port: 5432}
  redis: {port: 6379}

links:
  edge: {listen: ":8080", upstream: "${nginx.url}", rewrite: null}
  app: {listen: ":9000", upstream: "${tenant.url}"}
  cp: {listen: ":9001"}
  canvas: {listen: ":9002"}
  toggles: {listen: ":9090", upstream: "${cp-stub.url}"}
  db: {listen: ":5432", upstream: "postgres://${postgres.addr}"}
  cache: {listen: ":6379", upstream: "redis://${redis.addr}"}

variants:
  storage: {services: null, links: null} # this stack always has them
  stale-image:
    services: {tenant: {build: null, build_args: {GIT_SHA: an-older-commit}}}
  bare-edge:
    compose: {env: {NGINX_CONF: bare.conf}}
