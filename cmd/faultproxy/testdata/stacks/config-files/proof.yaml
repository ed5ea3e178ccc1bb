steps:
  - inject: {link: app-to-stock, status: 418}
  - {http: "GET ${edge.url}/", expect: {status: 418, calls: {link: edge-to-app, count: 1}}}
