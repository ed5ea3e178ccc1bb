probe: {http: "GET ${shop.url}/"}
healthy: {status: 200, contains: EUR}
cases:
  crosses: {fault: {link: shop-to-rates, match: GET /v1, status: 418}, expect: {status: 418}}
