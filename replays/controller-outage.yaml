name: controller-outage
guards: An upload was acknowledged, and was gone or damaged once the tenant had crashed and come back.
fails_on: [write-behind, wipe-on-start]

x-auth: &auth {Authorization: Bearer harness-token}
x-steps:
  - &make-proof
    set: {proof: {random: 256KiB}, file: "${random}"}
  - &store-proof
    http: POST ${edge.url}/workspaces/${alpha}/files
    headers: *auth
    files: {files: {name: "${file}", content: "${proof}"}}
    expect:
      status: 201
      json:
        $[0].size: ${proof.size}
  # A link resets this request and nginx answers 502. Either way no tenant acts on it.
  - &nobody-serves
    http: GET ${edge.url}/workspaces/${alpha}/peers
    headers: *auth
    expect:
      calls:
        - {link: cp, count: 0}
  - &edge-finds-the-tenant
    http: GET ${edge.url}/health
    eventually: 15s
    expect: {status: 200}
  - &read-proof
    http: GET ${edge.url}/workspaces/${alpha}/files/${file}
    headers: *auth
    expect: {status: 200, sha256: "${proof.sha256}"}

cases:
  proof-survives-sigkill:
    steps:
      - *make-proof
      - *store-proof
      - {kill: tenant, hold: 500ms}
      - *nobody-serves
      - start: tenant
      - *edge-finds-the-tenant
      - *read-proof

  proof-survives-five-minutes-down:
    suite: slow
    steps:
      - *make-proof
      - *store-proof
      - {kill: tenant, hold: 300s}
      - *nobody-serves
      - start: tenant
      - *edge-finds-the-tenant
      - *read-proof
