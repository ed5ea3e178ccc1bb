links:
  cp:
    stub:
      GET /peers: {body: beta}
profiles:
  not-found:
    - {link: cp, match: GET /peers, status: 404}
setup:
  - http: GET ${cp.url}/peers
    save: {peer: text}
variants:
  renamed:
    links: {cp: {stub: {GET /peers: {body: gamma}}}}
