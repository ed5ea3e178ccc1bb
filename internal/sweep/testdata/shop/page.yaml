capture: true
jobs: 4
services:
  front:
    build: &build go build -buildvcs=false -o ${build} ./serve
    run: ${build}/serve front ${env.FIXED:-false}
    env: {front: "${front.addr}", sessions: "${sessions.addr}", catalog: "${catalog.addr}", suggest: "${suggest.addr}", popular: "${popular.addr}", editors: "${editors.addr}", metrics: "${metrics.addr}"}
  sessions:
    build: *build
    run: ${build}/serve sessions ${env.FIXED:-false}
    env: {sessions: "${sessions.addr}"}
  catalog:
    build: *build
    run: ${build}/serve catalog ${env.FIXED:-false}
    env: {catalog: "${catalog.addr}", prices: "${prices.addr}", pricelist: "${pricelist.addr}", stock: "${stock.addr}"}
  prices:
    build: *build
    run: ${build}/serve prices ${env.FIXED:-false}
    env: {prices: "${prices.addr}"}
  pricelist:
    build: *build
    run: ${build}/serve pricelist ${env.FIXED:-false}
    env: {pricelist: "${pricelist.addr}"}
  stock:
    build: *build
    run: ${build}/serve stock ${env.FIXED:-false}
    env: {stock: "${stock.addr}"}
  suggest:
    build: *build
    run: ${build}/serve suggest ${env.FIXED:-false}
    env: {suggest: "${suggest.addr}"}
  popular:
    build: *build
    run: ${build}/serve popular ${env.FIXED:-false}
    env: {popular: "${popular.addr}"}
  editors:
    build: *build
    run: ${build}/serve editors ${env.FIXED:-false}
    env: {editors: "${editors.addr}"}
  metrics:
    build: *build
    run: ${build}/serve metrics ${env.FIXED:-false}
    env: {metrics: "${metrics.addr}"}
probe: {http: "GET ${front.url}/"}
healthy: {status: 200, contains: [anvil, by prices, by stock, by suggest]}
