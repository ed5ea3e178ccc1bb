name: auth-fails-closed
guards: One route skipped the token check, and a tenant deployed with no token let everybody in.
fails_on: [unguarded-files, token-prefix, open-without-token]

x-guarded-routes: &routes
  route:
    - {method: GET, path: /workspaces}
    - {method: POST, path: /workspaces}
    - {method: GET, path: /workspaces/any/peers}
    - {method: GET, path: /workspaces/any/files}
    - {method: POST, path: /workspaces/any/files}
    - {method: GET, path: /workspaces/any/files/notes.txt}
x-turned-away: &turned-away
  status: 401
  headers: {WWW-Authenticate: Bearer}
  json: {$.cause: bad_token}
  calls:
    - {link: cp, count: 0}
x-closed: &closed
  status: 503
  contains: ADMIN_TOKEN
  json: {$.cause: auth_not_configured}
  calls:
    - {link: cp, count: 0}

cases:
  wrong-token-on-every-route:
    steps:
      - each: *routes
        http: ${route.method} ${edge.url}${route.path}
        headers: {Authorization: Bearer not-the-right-one}
        json: {name: intruder}
        expect: *turned-away

  no-header-on-every-route:
    steps:
      - each: *routes
        http: ${route.method} ${edge.url}${route.path}
        json: {name: intruder}
        expect: *turned-away

  nearly-right-is-wrong:
    steps:
      - each: [Bearer, Bearer harness-toke, Bearer harness-token2, Bearer HARNESS-TOKEN, Basic harness-token, harness-token]
        http: GET ${edge.url}/workspaces/${alpha}/peers
        headers: {Authorization: "${item}"}
        expect: *turned-away
      # The same request does reach the control plane with the right token.
      - http: GET ${edge.url}/workspaces/${alpha}/peers
        headers: {Authorization: Bearer harness-token}
        expect:
          status: 200
          calls:
            - {link: cp, count: 1}

  no-token-configured-admits-nobody:
    variant: no-token
    steps:
      - each: *routes
        http: ${route.method} ${edge.url}${route.path}
        json: {name: intruder}
        expect: *closed
      - each: [Bearer, Bearer harness-token]
        http: GET ${edge.url}/workspaces/any/peers
        headers: {Authorization: "${item}"}
        expect: *closed
      - http: GET ${edge.url}/health
        expect: {status: 200}
