# One host, its PostgreSQL database, and a proxy that provides TLS. docs/deploying.md has the steps.
name: drawbridge

services:
  drawbridge:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in the file .env}
    volumes:
      - ./config:/etc/drawbridge:ro
      - keys:/var/lib/drawbridge/.config
    depends_on:
      database:
        condition: service_healthy
    networks: [default, database]
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: drawbridge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in the file .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, drawbridge]
      interval: 5s
    networks: [database]
    restart: unless-stopped

  proxy:
    image: caddy:2
    command: [caddy, reverse-proxy, --from, "${DOMAIN:-localhost}", --to, "drawbridge:8600"]
    ports: ["80:80", "443:443"]
    volumes:
      - certificates:/data
    restart: unless-stopped

networks:
  database:
    internal: true

volumes:
  keys:
  database:
  certificates:
