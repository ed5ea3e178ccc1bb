# A brownout that grows, an outage, flapping and recovery, with an alert that has to notice.
# It needs python3, and Debian's prometheus and prometheus-alertmanager.
links:
  rates: {stub: {GET /eur: "1.08"}}

services:
  quotes:
    run: python3 quotes.py
    env: {PORT: "${quotes.port}", RATES_URL: "${rates.url}"}
    ready: GET /metrics
  alerts:
    run:
      - sh
      - -c
      - >-
        cd "$$DIR"; echo "$$CONFIG" >alerts.yml;
        exec prometheus-alertmanager --config.file=alerts.yml --storage.path=alerts --cluster.listen-address= --web.listen-address=${alerts.addr}
    env:
      DIR: ${tmp}
      CONFIG: "{route: {receiver: nobody}, receivers: [{name: nobody}]}"
    ready: GET /-/ready
  prometheus:
    run:
      - sh
      - -c
      - >-
        cd "$$DIR"; echo "$$CONFIG" >prometheus.yml; echo "$$RULES" >rules.yml;
        exec prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=${prometheus.addr}
    env:
      DIR: ${tmp}
      CONFIG: |
        global: {scrape_interval: 1s, evaluation_interval: 1s}
        scrape_configs: [{job_name: quotes, static_configs: [{targets: ["${quotes.addr}"]}]}]
        alerting: {alertmanagers: [{static_configs: [{targets: ["${alerts.addr}"]}]}]}
        rule_files: [rules.yml]
      RULES: |
        groups:
          - name: quotes
            rules: [{alert: QuoteErrors, expr: 'rate(quotes_total{code="502"}[5s]) > 0', for: 2s}]
    ready: GET /-/ready

setup:
  - http: GET ${prometheus.url}/api/v1/query?query=up
    eventually: 30s
    expect: {number: {"$.data.result[0].value[1]": {at_least: 1}}}

probe: {http: "GET ${quotes.url}/quote"}
healthy: {status: 200}

watch:
  page:
    http: GET ${alerts.url}/api/v2/alerts
    fires: {contains: QuoteErrors}
    within: 15s

cases:
  rates-fail:
    steps:
      - {inject: {link: rates, delay: 2s, ramp: 8s}, hold: 10s}
      - {probe: true, eventually: 10s, expect: {status: 502, contains: timed out}}
      - clear: true
      - {inject: {link: rates, down: true}, hold: 5s}
      - {probe: true, expect: {status: 502, contains: refused}}
      - clear: true
      - {inject: {link: rates, status: 503, flap: 1s}, hold: 6s}
      - {probe: true, expect: {status: 502, contains: "503"}}
