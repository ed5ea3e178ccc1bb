name: long-hangs
guards: A hang was only ever tested against a shortened deadline.
suite: slow
fails_on: swallow-errors
probe:
  http: GET ${edge.url}/workspaces/${alpha}/peers
  headers: {Authorization: Bearer harness-token}
healthy: {status: 200, contains: beta}

# Only the first lookup hangs, so the gap to the second is how long it was held.
x-hang: &hang {link: cp, match: GET /registry/*/peers, hang: 60s, first: 1}

cases:
  given-up-at-the-real-deadline:
    variant: real-deadline
    steps:
      - inject: *hang
      - probe: true
        expect:
          status: 504
          contains: [control plane, timed out]
          lacks: isolated
          within: 15s
      - probe: true
        expect:
          status: 200
          calls:
            - {link: cp, match: GET /registry/*/peers, count: 2, min_gap: 9500ms}

  no-deadline-is-held-the-whole-minute:
    variant: no-deadline
    steps:
      - inject: *hang
      # Not through the edge, since nginx gives up after 60s itself.
      - http: GET ${tenant.url}/workspaces/${alpha}/peers
        headers: {Authorization: Bearer harness-token}
        expect:
          status: 200
          contains: beta
          within: 70s
          calls:
            - {link: cp, match: GET /registry/*/peers, count: 2, min_gap: 60s}
