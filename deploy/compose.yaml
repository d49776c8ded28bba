# docs/deploy.md says what .env and tls/ must hold.
name: payonce

x-service: &service
  restart: unless-stopped
  logging:
    driver: local
    options: { max-size: 20m, max-file: "5" }

x-payonce: &payonce
  <<: *service
  build: ..
  environment:
    PAYONCE_DATABASE_URL: postgres://payonce:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@database/payonce?sslmode=disable
    PAYONCE_SECRET_KEY: ${PAYONCE_SECRET_KEY:?make one with openssl rand -hex 32, and keep a copy}
    PAYONCE_PUBLIC_URL: ${PAYONCE_PUBLIC_URL:?such as https://pay.example.com}
    PAYONCE_TRUSTED_PROXIES: 172.29.80.2/32
  # Any other setting in .env reaches PayOnce too.
  env_file: .env
  depends_on:
    database: { condition: service_healthy }
  # The drain takes the gateway's total timeout plus 10 s.
  stop_grace_period: 60s
  read_only: true
  # Bills and exports are spooled here, and can be larger than memory.
  volumes: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  database:
    <<: *service
    image: postgres:17
    environment:
      POSTGRES_USER: payonce
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
      POSTGRES_INITDB_ARGS: --data-checksums --locale=C --encoding=UTF8
    command: [postgres, -c, jit=off]
    volumes: ["database:/var/lib/postgresql/data"]
    shm_size: 256m
    stop_grace_period: 60s
    healthcheck:
      # Over TCP, which is closed until the first set-up has ended.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, payonce]
      interval: 5s
      start_period: 1m

  web:
    <<: *payonce
    command: [serve, --role, web]

  worker:
    <<: *payonce
    command: [serve, --role, worker]

  proxy:
    <<: *service
    image: nginx:stable
    ports: ["443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    networks:
      default: { ipv4_address: 172.29.80.2 }
    depends_on:
      # nginx looks the address up only at its start.
      web: { condition: service_healthy, restart: true }
    stop_grace_period: 60s

networks:
  default:
    ipam:
      config: [{ subnet: 172.29.80.0/24, ip_range: 172.29.80.128/25 }]

volumes:
  database:
