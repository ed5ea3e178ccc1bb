name: storage-faults
guards: A failed query was served as an empty list, and a dead cache was noticed by nobody.
suite: storage
variant: storage
fails_on: [empty-on-db-error, write-twice, silent-cache, generic-error]

x-auth: &auth {Authorization: Bearer harness-token}
x-steps:
  - &upload
    http: POST ${edge.url}/workspaces/${beta}/files
    headers: *auth
    files: {files: {name: cached.txt, content: "${text}"}}
    expect: {status: 201}
  - &download
    http: GET ${edge.url}/workspaces/${beta}/files/cached.txt
    headers: *auth
  - &new-text
    set: {text: "${random}"}

probe:
  http: GET ${edge.url}/workspaces
  headers: *auth
healthy: {status: 200, contains: [alpha, beta]}
recover: 15s

cases:
  database-slow-within-the-deadline:
    fault: {link: db, latency: 100ms}
    expect: {status: 200, contains: [alpha, beta]}

  database-too-slow:
    fault: {link: db, latency: 30s}
    expect:
      status: 504
      json: {$.dependency: database, $.cause: timeout}
      within: 5s
      logs:
        tenant: {contains: the database timed out}

  database-down:
    fault: {link: db, down: true}
    expect:
      status: 502
      json: {$.dependency: database, $.cause: refused}
      contains: DATABASE_URL
      lacks: harness-db-password
      logs:
        tenant: {contains: the database refused the connection, lacks: harness-db-password}

  database-resets:
    fault: {link: db, reset_peer: true}
    expect:
      status: 502
      json: {$.dependency: database, $.cause: reset}

  a-failed-query-is-not-an-empty-list:
    fault: {link: db, match: {sql: ^SELECT .* FROM workspaces}, pg_error: "42P01"}
    expect:
      status: 503
      json: {$.dependency: database, $.cause: bad_statement}
      contains: 42P01
      logs:
        tenant: {contains: SQLSTATE 42P01}
      calls:
        - {link: db, match: {sql: ^SELECT}, count: 1}

  one-query-hangs:
    fault: {link: db, match: {sql: ^SELECT .* FROM workspaces}, hang: 60s}
    expect:
      status: 504
      json: {$.dependency: database, $.cause: timeout}
      within: 5s

  a-lost-reply-to-commit-writes-once:
    steps:
      - *new-text
      - inject: {link: db, match: {sql: ^COMMIT}, drop_reply: true, first: 1}
      - http: POST ${edge.url}/workspaces
        headers: *auth
        json: {name: "${text}", team: "${random}"}
        expect:
          status: 201
          calls:
            - {link: db, match: {sql: ^COMMIT}, count: 2}
        save: {created: $.id}
      - probe: true
        expect:
          json:
            $[?@.name == '${text}'].id: ["${created}"]

  a-failed-commit-stores-nothing:
    steps:
      - *new-text
      - inject: {link: db, match: {sql: ^COMMIT}, pg_error: "40001"}
      - http: POST ${edge.url}/workspaces
        headers: *auth
        json: {name: "${text}", team: "${random}"}
        expect:
          json: {$.dependency: database, $.cause: conflict}
          calls:
            - {link: db, match: {sql: ^INSERT}, at_least: 1, effects_at_most: 0}
      - probe: true
        expect: {status: 200, lacks: "${text}"}

  a-refused-write-stores-and-registers-nothing:
    steps:
      - *new-text
      - inject: {link: db, down: true}
      - http: POST ${edge.url}/workspaces
        headers: *auth
        json: {name: "${text}", team: "${random}"}
        expect:
          status: 502
          json: {$.dependency: database, $.cause: refused}
          calls:
            - {link: cp, count: 0}
      - clear: true
      - probe: true
        expect: {status: 200, lacks: "${text}"}

  database-killed-keeps-its-rows:
    steps:
      - kill: postgres
      - probe: true
        expect:
          json: {$.dependency: database}
      - start: postgres
      - probe: true
        eventually: 15s
        expect: {status: 200, contains: [alpha, beta]}

  cache-serves-and-is-refreshed:
    steps:
      - *new-text
      - *upload
      - {<<: *download, expect: {status: 200, headers: {X-Cache: miss}, contains: "${text}"}}
      - {<<: *download, expect: {status: 200, headers: {X-Cache: hit}, contains: "${text}"}}
      - *new-text
      - *upload
      - {<<: *download, expect: {status: 200, headers: {X-Cache: miss}, contains: "${text}"}}

  cache-too-slow:
    steps:
      - *new-text
      - *upload
      - inject: {link: cache, latency: 30s}
      - <<: *download
        expect:
          status: 200
          contains: ${text}
          headers: {X-Cache: failed; cause=timeout}
          within: 5s
          logs:
            tenant: {contains: the cache timed out}

  cache-down:
    steps:
      - *new-text
      - *upload
      - inject: {link: cache, down: true}
      - <<: *download
        expect:
          status: 200
          contains: ${text}
          headers: {X-Cache: failed; cause=refused}
          logs:
            tenant: {contains: [the cache refused the connection, REDIS_URL]}
      - <<: *upload
        expect:
          status: 502
          json: {$.dependency: cache, $.cause: refused}
          contains: an older copy may be served

  cache-resets:
    steps:
      - *new-text
      - *upload
      - inject: {link: cache, reset_peer: true}
      - <<: *download
        expect:
          status: 200
          contains: ${text}
          headers: {X-Cache: failed; cause=reset}

  cache-still-loading:
    steps:
      - *new-text
      - *upload
      - inject: {link: cache, match: {command: GET}, redis_error: LOADING}
      - <<: *download
        expect:
          status: 200
          contains: ${text}
          headers: {X-Cache: failed; cause=loading}
          logs:
            tenant: {contains: LOADING}

  cache-read-only:
    steps:
      - *new-text
      - inject: {link: cache, match: {command: DEL}, redis_error: READONLY}
      - <<: *upload
        expect:
          json: {$.dependency: cache, $.cause: read_only}
          contains: [READONLY, an older copy may be served]

  cache-frozen:
    steps:
      - *new-text
      - *upload
      - pause: redis
      - <<: *download
        expect:
          status: 200
          contains: ${text}
          headers: {X-Cache: failed; cause=timeout}
      - resume: redis
      - {<<: *download, expect: {status: 200, headers: {X-Cache: miss}}}
