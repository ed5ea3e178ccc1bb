# No HTTP: an env file with a password, a host and a port apart, an anchor and a job that runs once.
x-worker: &worker
  image: ${REDIS_IMAGE}
  depends_on:
    seed: {condition: service_completed_successfully}
services:
  producer:
    <<: *worker
    env_file: worker.env
    command: [sh, -c, 'while sleep 0.2; do redis-cli --no-auth-warning -u "$$QUEUE_URL" lpush jobs x; done']
  counter:
    <<: *worker
    environment: {STATS_HOST: stats, STATS_PORT: 6379}
    command: [sh, -c, 'while sleep 0.2; do redis-cli -h "$$STATS_HOST" -p "$$STATS_PORT" incr seen; done']
  seed:
    image: ${REDIS_IMAGE}
    command: ["true"]
  queue:
    image: ${REDIS_IMAGE}
    command: [redis-server, --requirepass, open-sesame, --save, ""]
  stats:
    image: ${REDIS_IMAGE}
    command: [redis-server, --protected-mode, "no", --save, ""]
