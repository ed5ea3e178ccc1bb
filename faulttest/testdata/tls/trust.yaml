links:
  api: {stub: {GET /: hello}, tls: true}
services:
  caller:
    run: [sh, -c, 'curl -fsS "$1" && exec sleep 600', "-", "${api.url}"]
    ready: {log: hello}
probe:
  http: GET ${api.url}/
healthy: {contains: hello}
cases:
  curl:
    steps:
      - {run: "curl -sS ${api.url}", expect: {contains: hello, calls: [{link: api, match: GET /, count: 1}]}}
  python:
    steps:
      - run: [python3, -c, "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read())", "${api.url}"]
        expect: {contains: hello}
  by-name:
    steps:
      - {run: "env -i curl -sS ${api.url}", expect: {exit: 60}}
      - {run: "env -i curl -sS --cacert ${ca} ${api.url}", expect: {contains: hello}}
  expired:
    fault: {link: api, tls: expired}
    expect: {error: certificate has expired}
