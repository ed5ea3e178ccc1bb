links:
  edge: {stub: {GET /: ok}}
  cp: {stub: {GET /: ok}}
profiles:
  peer-hang: [{link: edge, status: 503}]
