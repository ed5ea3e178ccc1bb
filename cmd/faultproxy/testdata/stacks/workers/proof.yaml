steps:
  - inject: {link: counter-to-stats, redis_error: LOADING}
  - {eventually: 10s, expect: {logs: {counter: {contains: LOADING}}}}
