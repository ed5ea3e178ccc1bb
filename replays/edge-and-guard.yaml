name: edge-and-guard
guards: Tests that called the tenant directly missed what the edge, the org guard and the proxies do.
fails_on: [bare-edge, guard-off, expose-admin, leak-credentials]
cases:
  edge-rewrites-headers:
    steps:
      - http: GET ${edge.url}/health
        expect:
          json: {$.host: harness-tenant.localhost}
      - http: GET ${edge.url}/cp/auth/me
        headers: {X-Forwarded-For: 203.0.113.7, X-Forwarded-Host: forged.example, X-Real-IP: 203.0.113.7}
        expect:
          json:
            $.forwarded_host: harness-tenant.localhost
            $.forwarded_proto: http
          # The caller is on loopback for a link, and on a private network for nginx.
          matches:
            - '"forwarded_for":"203\.0\.113\.7, (127|10|172|192)\.[\d.]+"'
            - '"real_ip":"(127|10|172|192)\.[\d.]+"'

  another-org-gets-a-bare-404:
    steps:
      - http: GET ${edge.url}/workspaces/${alpha}/peers
        headers: {Authorization: Bearer harness-token, X-Org-Id: another-org}
        expect:
          status: 404
          headers: {Content-Length: "0"}
          calls:
            - {link: cp, count: 0}
      - http: GET ${edge.url}/
        headers: {X-Org-Id: another-org}
        expect: {status: 404}
      - http: GET ${edge.url}/workspaces/${alpha}/peers
        headers: {Authorization: Bearer harness-token, X-Org-Id: harness-org}
        expect: {status: 200, contains: beta}

  some-routes-are-exempt-from-the-guard:
    steps:
      - http: GET ${edge.url}/health
        headers: {X-Org-Id: another-org}
        expect: {status: 200}
      - http: GET ${edge.url}/buildinfo
        headers: {X-Org-Id: another-org}
        expect: {status: 200}
      - http: GET ${edge.url}/cp/auth/me
        headers: {X-Org-Id: another-org}
        expect: {status: 200}

  cp-gets-the-callers-session:
    steps:
      - http: GET ${edge.url}/cp/auth/me
        headers: {Cookie: session=abc}
        expect:
          json: {$.user: harness-user}
          calls:
            - {link: cp, match: {headers: {Cookie: "*"}}, count: 1}

  cp-admin-is-not-proxied:
    steps:
      - http: POST ${edge.url}/cp/admin/tenants/redeploy-fleet
        expect: {status: 404}
      - http: POST ${edge.url}/cp/%61dmin/tenants/redeploy-fleet
        expect:
          status: 404
          calls:
            - {link: cp, count: 0}

  unknown-cp-route-gets-a-hint:
    steps:
      - http: GET ${edge.url}/cp/billing/plan
        expect: {status: 501, contains: add GET /cp/billing/plan}

  canvas-gets-no-credentials:
    steps:
      - http: GET ${edge.url}/
        headers: {Authorization: Bearer harness-token, Cookie: session=abc, Accept-Language: eo}
        expect:
          status: 200
          contains: canvas
          calls:
            - {link: canvas, match: {headers: {Accept-Language: eo}}, count: 1}
            - {link: canvas, match: {headers: {Authorization: "*"}}, count: 0}
            - {link: canvas, match: {headers: {Cookie: "*"}}, count: 0}

  a-failed-proxy-names-its-upstream:
    steps:
      - inject: {link: canvas, reset: true}
      - http: GET ${edge.url}/
        expect:
          status: 502
          json: {$.dependency: canvas, $.cause: reset}
      - inject: {link: cp, match: GET /cp/auth/me, truncate: 50%}
      - http: GET ${edge.url}/cp/auth/me
        expect:
          status: 502
          json: {$.dependency: control plane, $.cause: cut_short}

  end-to-end-script-passes-through-the-edge:
    steps:
      - run: go run ./e2e ${edge.url}
        env: {ADMIN_TOKEN: harness-token}
        inherit: [GOCACHE, GOENV, GOFLAGS, GOMODCACHE, GOPATH, GOROOT, GOTOOLCHAIN, XDG_CACHE_HOME]
        timeout: 2m # allows for a first compile
        expect: {exit: 0, contains: all steps passed}
