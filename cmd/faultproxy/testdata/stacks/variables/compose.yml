# Addresses in variables, a health check, and a profile that must stay off.
services:
  shop:
    image: ${NGINX_IMAGE}
    ports: ["127.0.0.1::8080"]
    environment:
      RATES_URL: http://rates${RATES_PATH}
    command: [sh, -c, 'echo "events {} http { server { listen 8080; location /health { return 200; } location / { proxy_pass $$RATES_URL; } } }" >/tmp/c && exec nginx -c /tmp/c -g "daemon off;"']
    healthcheck: {test: "wget -qO- http://127.0.0.1:8080/health", interval: 1s}
  rates:
    image: ${NGINX_IMAGE}
    command: [sh, -c, 'echo "events {} http { server { listen 80; return 200 EUR; } }" >/tmp/c && exec nginx -c /tmp/c -g "daemon off;"']
  reset:
    image: 127.0.0.1:1/absent
    profiles: [tools]
