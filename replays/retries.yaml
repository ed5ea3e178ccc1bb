name: retries
guards: Retries hammered a struggling control plane, and a lost reply registered a workspace twice.
fails_on: [retry-storm, retry-404, ignore-retry-after, no-idempotency-key, lost-registration]
probe:
  http: GET ${edge.url}/workspaces/${alpha}/peers
  headers: {Authorization: Bearer harness-token}
healthy: {status: 200, contains: beta}
cases:
  two-503s-are-absorbed:
    fault: {link: cp, match: GET /registry/*/peers, status: 503, first: 2}
    expect:
      status: 200
      contains: beta
      calls:
        - {link: cp, match: GET /registry/*/peers, count: 3}

  attempts-are-bounded-and-back-off:
    fault: {link: cp, match: GET /registry/*/peers, status: 503}
    expect:
      status: 502
      contains: "503"
      json: {$.cause: server_error, $.attempts: 3}
      calls:
        - {link: cp, match: GET /registry/*/peers, count: 3, min_gap: 40ms}

  # On a reused connection Go's Transport would add a resend of its own.
  resets-are-bounded-too:
    fault: {link: cp, match: GET /registry/*/peers, reset: true}
    expect:
      json: {$.cause: reset}
      calls:
        - {link: cp, match: GET /registry/*/peers, count: 3, min_gap: 40ms}

  a-404-is-final:
    fault: peer-404
    expect:
      calls:
        - {link: cp, match: GET /registry/*/peers, count: 1}

  retry-after-past-the-deadline-is-passed-on:
    fault:
      link: cp
      match: GET /registry/*/peers
      status: {code: 429, headers: {Retry-After: "120"}}
    expect:
      headers: {Retry-After: "120"}
      json: {$.cause: rate_limited}
      calls:
        - {link: cp, match: GET /registry/*/peers, count: 1}

  lost-reply-registers-once:
    steps:
      - http: POST ${edge.url}/workspaces
        headers: {Authorization: Bearer harness-token}
        json: {name: witness, team: "${random}"}
        expect: {status: 201}
        save: {witness: $.id, team: $.team}
      - inject: {link: cp, match: POST /registry, drop_reply: true, first: 1}
      - http: POST ${edge.url}/workspaces
        headers: {Authorization: Bearer harness-token}
        json: {name: newcomer, team: "${team}"}
        expect:
          status: 201
          calls:
            # The witness, the attempt whose reply was lost, and its retry.
            - {link: cp, match: POST /registry, count: 3}
      - http: GET ${edge.url}/workspaces/${witness}/peers
        headers: {Authorization: Bearer harness-token}
        expect:
          json:
            $.count: 1
            $.peers[0].name: newcomer

  failed-registration-is-not-a-success:
    steps:
      - inject: {link: cp, match: POST /registry, status: 503}
      - http: POST ${edge.url}/workspaces
        headers: {Authorization: Bearer harness-token}
        json: {name: unconfirmed, team: "${random}"}
        expect:
          status: 502
          contains: [registration failed, "503"]
      - http: GET ${edge.url}/workspaces
        headers: {Authorization: Bearer harness-token}
        expect: {status: 200, contains: alpha, lacks: unconfirmed}
