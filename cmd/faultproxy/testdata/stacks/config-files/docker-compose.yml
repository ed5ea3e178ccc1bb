# Hosts in mounted files, two networks, an old-style link, and no published port.
version: "3.8"
services:
  edge:
    image: ${NGINX_IMAGE}
    volumes: ["./edge.conf:/etc/nginx/nginx.conf:ro"]
    networks: [front]
    links: [app]
  app:
    image: ${NGINX_IMAGE}
    volumes: ["./app:/etc/nginx:ro"]
    networks: [front, back]
    depends_on: [stock]
  stock:
    image: ${NGINX_IMAGE}
    command: [sh, -c, 'echo "events {} http { server { listen 80; return 200 anvil; } }" >/tmp/c && exec nginx -c /tmp/c -g "daemon off;"']
    networks:
      back: {aliases: [stock.internal]}
networks:
  front: {}
  back: {internal: true}
