name: stub-modes
guards: A link fault stood in for a broken control plane, but the tenant told the two apart.
fails_on: generic-error
alone: true # the stub's mode outlives a case that fails halfway
probe:
  http: GET ${edge.url}/workspaces/${alpha}/peers
  headers: {Authorization: Bearer harness-token}
healthy: {status: 200, contains: beta}
cases:
  not-registered:
    steps:
      - http: POST ${cp-stub.url}/__stub/mode?peers=404
        expect: {status: 200}
      - probe: true
        save: {error: $.error, cause: $.cause}
      - http: POST ${cp-stub.url}/__stub/mode?peers=
        expect: {status: 200}
      - inject: peer-404
      - probe: true
        expect:
          contains: not_registered
          json:
            $.error: ${error}
            $.cause: ${cause}

  unauthorized:
    steps:
      - http: POST ${cp-stub.url}/__stub/mode?peers=401
        expect: {status: 200}
      - probe: true
        save: {error: $.error, cause: $.cause}
      - http: POST ${cp-stub.url}/__stub/mode?peers=
        expect: {status: 200}
      - inject: {link: cp, match: GET /registry/*/peers, status: 401}
      - probe: true
        expect:
          contains: unauthorized
          json:
            $.error: ${error}
            $.cause: ${cause}

  server-error:
    steps:
      - http: POST ${cp-stub.url}/__stub/mode?peers=500
        expect: {status: 200}
      - probe: true
        save: {error: $.error, cause: $.cause}
      - http: POST ${cp-stub.url}/__stub/mode?peers=
        expect: {status: 200}
      - inject: {link: cp, match: GET /registry/*/peers, status: 500}
      - probe: true
        expect:
          contains: server_error
          json:
            $.error: ${error}
            $.cause: ${cause}

  hang:
    steps:
      - http: POST ${cp-stub.url}/__stub/mode?peers=timeout
        expect: {status: 200}
      - probe: true
        save: {error: $.error, cause: $.cause}
      - http: POST ${cp-stub.url}/__stub/mode?peers=
        expect: {status: 200}
      - inject: peer-hang
      - probe: true
        expect:
          contains: timeout
          json:
            $.error: ${error}
            $.cause: ${cause}
