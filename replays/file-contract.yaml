name: file-contract
guards: The file routes changed shape and dropped bytes, and clients that skipped what they did not know stayed green.
fails_on: [wrapped-listing, renamed-field, text-mode, skip-unknown-field, blame-the-caller]

x-auth: &auth {Authorization: Bearer harness-token}
x-listing: &listing [{name: string, size: integer}]
x-failure: &own-failure {error: string, cause: string, next: string}
x-new-workspace: &new-workspace
  http: POST ${edge.url}/workspaces
  headers: *auth
  json: {id: chosen-by-the-caller, name: files, team: "${random}"}
  expect:
    status: 201
    shape: {id: string, name: string, team: string}
    lacks: chosen-by-the-caller
  save: {space: $.id}

cases:
  replies-have-exact-shapes:
    steps:
      - *new-workspace
      - http: GET ${edge.url}/workspaces/${space}/files
        headers: *auth
        expect: {status: 200, shape: []}
      - http: POST ${edge.url}/workspaces/${space}/files
        headers: *auth
        files:
          files:
            - {name: a.txt, content: four}
            - {name: b.txt, content: ""}
        expect: {status: 201, shape: *listing}
      - http: GET ${edge.url}/workspaces/${space}/files
        headers: *auth
        expect:
          status: 200
          shape: *listing
          json:
            $: [{name: a.txt, size: 4}, {name: b.txt, size: 0}]

  bytes-come-back-verbatim:
    steps:
      - *new-workspace
      - set:
          binary: {random: 256KiB}
          text: "one\r\ntwo\n\0é\r\n"
      - http: POST ${edge.url}/workspaces/${space}/files
        headers: *auth
        files:
          files:
            - {name: data.bin, content: "${binary}"}
            - {name: line ends.txt, content: "${text}", type: text/plain}
        expect: {status: 201}
      - http: GET ${edge.url}/workspaces/${space}/files/line ends.txt
        headers: *auth
        expect: {status: 200, sha256: "${text.sha256}"}
      - http: GET ${edge.url}/workspaces/${space}/files/data.bin
        headers: *auth
        expect:
          status: 200
          headers: {Content-Type: application/octet-stream}
          sha256: ${binary.sha256}

  a-renamed-field-is-reported-not-skipped:
    steps:
      - *new-workspace
      - http: POST ${edge.url}/workspaces/${space}/files
        headers: *auth
        files:
          files: {name: kept.txt, content: one}
          upload: {name: lost.txt, content: two}
        expect: {status: 400, shape: *own-failure, contains: 'unknown field \"upload\"'}
      - http: GET ${edge.url}/workspaces/${space}/files
        headers: *auth
        expect: {status: 200, shape: []}

  a-missing-file-is-named:
    steps:
      - http: GET ${edge.url}/workspaces/${alpha}/files/absent.txt
        headers: *auth
        expect:
          status: 404
          shape: *own-failure
          contains: absent.txt
          json: {$.cause: no_such_file}

  a-bad-request-is-not-an-outage:
    steps:
      - inject: {link: cp, match: POST /registry, reset: true}
      - http: POST ${edge.url}/workspaces
        headers: *auth
        json: {team: nameless}
        expect:
          status: 400
          shape: *own-failure
          contains: '\"name\" is missing'
          json: {$.cause: bad_request}
      - http: POST ${edge.url}/workspaces
        headers: *auth
        json: {name: sound, team: "${random}"}
        expect:
          status: 502
          shape: {error: string, cause: string, next: string, dependency: string, attempts: integer}
          json: {$.dependency: control plane, $.cause: reset}
