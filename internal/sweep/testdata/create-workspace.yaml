# A probe that writes, for the topology in replays/.
probe:
  http: POST ${edge.url}/workspaces
  headers: {Authorization: Bearer harness-token}
  json: {name: swept, team: "${random}"}
healthy: {status: 201}
steps:
  - {probe: true, expect: {contains: swept}}
