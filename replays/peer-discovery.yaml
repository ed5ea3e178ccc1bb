name: peer-discovery
guards: A failed peer lookup was reported as "no peers".
fails_on: [swallow-errors, lax-shape, generic-error, no-deadline]
probe:
  http: GET ${edge.url}/workspaces/${alpha}/peers
  headers: {Authorization: Bearer harness-token}
  timeout: 5s
healthy: {status: 200, contains: beta}
distinct: true
cases:
  pair-find-each-other:
    same_as: healthy
    steps:
      - http: GET ${edge.url}/workspaces/${beta}/peers
        headers: {Authorization: Bearer harness-token, Baggage: replay=pair}
        expect:
          json:
            $.count: 1
            $.peers[0].id: ${alpha}
          calls:
            - {link: cp, match: {headers: {Baggage: replay=pair}}, count: 1}
      - probe: true
        expect:
          json:
            $.count: 1
            $.peers[0].id: ${beta}

  truly-no-peers:
    steps:
      - http: POST ${edge.url}/workspaces
        headers: {Authorization: Bearer harness-token}
        json: {name: loner, team: "${random}"}
        expect: {status: 201}
        save: {loner: $.id}
      - http: GET ${edge.url}/workspaces/${loner}/peers
        headers: {Authorization: Bearer harness-token}
        expect:
          status: 200
          contains: isolated
          json: {$.cause: no_peers, $.count: 0}
          logs: {tenant: {contains: lists no peers}}

  really-unregistered:
    same_as: not-registered
    steps:
      - http: GET ${edge.url}/workspaces/never-registered/peers
        headers: {Authorization: Bearer harness-token}
        expect:
          status: 404
          contains: not registered
          lacks: isolated
          json: {$.cause: not_registered}

  not-registered:
    fault: peer-404
    expect:
      status: 404
      contains: [control plane, "404", not registered]
      lacks: isolated
      json: {$.cause: not_registered}
      logs: {tenant: {contains: not registered}}

  unauthorized:
    fault: {link: cp, match: GET /registry/*/peers, status: 401}
    expect:
      status: 502
      contains: [control plane, "401", denies]
      lacks: isolated
      json: {$.cause: unauthorized}
      logs: {tenant: {contains: 401 Unauthorized}}

  forbidden:
    fault: {link: cp, match: GET /registry/*/peers, status: 403}
    expect:
      status: 502
      contains: [control plane, "403", denies]
      lacks: isolated
      json: {$.cause: unauthorized}
      logs: {tenant: {contains: 403 Forbidden}}

  rate-limited:
    fault: {link: cp, match: GET /registry/*/peers, status: 429}
    expect:
      status: 503
      contains: [control plane, "429", rate limited]
      lacks: isolated
      json: {$.cause: rate_limited}
      logs: {tenant: {contains: rate limited}}

  server-error:
    fault: {link: cp, match: GET /registry/*/peers, status: 500}
    expect:
      status: 502
      contains: [control plane, "500"]
      lacks: isolated
      json: {$.cause: server_error}
      logs: {tenant: {contains: 500 Internal Server Error}}

  other-status:
    fault: {link: cp, match: GET /registry/*/peers, status: {code: 302, headers: {Location: /healthz}}}
    expect:
      status: 502
      contains: [control plane, "302", unexpected status]
      lacks: isolated
      json: {$.cause: unexpected_status}
      logs: {tenant: {contains: unexpected status}}

  hang:
    fault: peer-hang
    expect:
      status: 504
      contains: [control plane, timed out]
      lacks: isolated
      json: {$.cause: timeout}
      logs: {tenant: {contains: timed out}}

  refused:
    fault: cp-down
    expect:
      status: 502
      contains: [control plane, refused]
      lacks: isolated
      json: {$.cause: refused}
      logs: {tenant: {contains: refused the connection}}

  reset:
    fault: {link: cp, match: GET /registry/*/peers, reset: true}
    expect:
      status: 502
      contains: [control plane, reset]
      lacks: isolated
      json: {$.cause: reset}
      logs: {tenant: {contains: reset the connection}}

  lost-reply:
    fault: {link: cp, match: GET /registry/*/peers, drop_reply: true}
    expect:
      status: 502
      contains: [control plane, without a reply]
      lacks: isolated
      json: {$.cause: no_reply}
      logs: {tenant: {contains: without a reply}}

  cut-short:
    fault: {link: cp, match: GET /registry/*/peers, truncate: 50%}
    expect:
      status: 502
      contains: [control plane, cut short]
      lacks: isolated
      json: {$.cause: cut_short}
      logs: {tenant: {contains: cut short}}

  not-json:
    fault: {link: cp, match: GET /registry/*/peers, body: "<html>Sign in</html>"}
    expect:
      status: 502
      contains: [control plane, not JSON]
      lacks: isolated
      json: {$.cause: not_json}
      logs: {tenant: {contains: not JSON}}

  wrong-shape:
    fault: {link: cp, match: GET /registry/*/peers, body: "{}"}
    expect:
      status: 502
      contains: [control plane, wrong shape]
      lacks: isolated
      json: {$.cause: wrong_shape}
      logs: {tenant: {contains: wrong shape}}

  null-for-a-list:
    same_as: wrong-shape
    fault: {link: cp, match: GET /registry/*/peers, body: "null"}
    expect:
      status: 502
      contains: [control plane, wrong shape]
      lacks: isolated
      json: {$.cause: wrong_shape}
      logs: {tenant: {contains: wrong shape}}

  # The link resets a request whose upstream is gone.
  control-plane-killed:
    same_as: reset
    steps:
      - kill: cp-stub
      - probe: true
        expect:
          status: 502
          contains: [control plane, reset]
          lacks: isolated
          json: {$.cause: reset}
      - start: cp-stub

  control-plane-frozen:
    same_as: hang
    steps:
      - pause: cp-stub
      - probe: true
        expect:
          status: 504
          contains: [control plane, timed out]
          lacks: isolated
          json: {$.cause: timeout}
      - resume: cp-stub
