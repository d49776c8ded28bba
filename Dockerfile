FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /payonce ./cmd/payonce

FROM debian:trixie-slim
# Backup and restore use the client tools, which must be no older than the server. curl is for the health check.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl postgresql-client-17 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home payonce
COPY --from=build /payonce /usr/local/bin/payonce
USER 10001
WORKDIR /home/payonce
ENV PAYONCE_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["payonce"]
CMD ["serve"]
