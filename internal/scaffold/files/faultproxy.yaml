# yaml-language-server: $schema=faultproxy.schema.json

# The programs under test. Give each the links' addresses in place of its real dependencies'.
# services:
#   app:
#     run: python3 app.py
#     env:
#       PORT: ${app.port}
#       REGISTRY_URL: ${registry.url}
#     ready: GET /health

links:
  registry:
    # For a real dependency, write  upstream: http://127.0.0.1:9090  in place of the stub.
    stub:
      GET /peers: {json: [{name: beta}]}

profiles:
  slow-registry:
    - {link: registry, latency: 300ms}
