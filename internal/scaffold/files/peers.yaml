# yaml-language-server: $schema=faultproxy.schema.json
guards: A failed lookup must never read as an empty one.

# What a user does. Point it at your service, or run your program:
#   run: python3 your_program.py
#   env:
#     REGISTRY_URL: ${registry.url}
probe:
  http: GET ${registry.url}/peers
healthy: {status: 200, contains: beta}

cases:
  unavailable:
    fault: {link: registry, match: GET /peers, status: 503}
    expect: {status: 503, contains: Unavailable}
  slow:
    fault: slow-registry
    expect: {contains: beta, within: 5s}
