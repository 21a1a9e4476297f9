# Build it from the top of a checkout: docker build --file deploy/Dockerfile --tag drawbridge .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /drawbridge ./cmd/drawbridge

# npm fetches the interpreter, and can run MCP servers too.
FROM node:22-bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/drawbridge drawbridge
COPY --from=build /drawbridge /usr/local/bin/drawbridge
USER 10001
WORKDIR /var/lib/drawbridge
ENV HOME=/var/lib/drawbridge DRAWBRIDGE_CONFIG=/etc/drawbridge/drawbridge.yaml

# The demo puts the interpreter into the image. The key that it makes must not stay there.
RUN drawbridge demo </dev/null >/dev/null \
    && rm -rf .config \
    && mkdir .config

# This has the keys, and what the host remembers of its state.
VOLUME /var/lib/drawbridge/.config
EXPOSE 8600
HEALTHCHECK --start-period=60s CMD ["node", "-e", "fetch('http://127.0.0.1:8600/readyz').then(r => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["drawbridge"]
CMD ["serve", "--http", "0.0.0.0:8600"]
