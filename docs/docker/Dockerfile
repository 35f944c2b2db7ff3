# Build from the top of the checkout: docker build -f docs/docker/Dockerfile -t squadwatch .
FROM golang:1.27-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make install PREFIX=/out

# Postgres is for running without --database-url, git and bubblewrap for coding squads.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git postgresql \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home squadwatch \
 && install -d -o squadwatch -m 700 /data
COPY --from=build /out/bin/squadwatch /usr/local/bin/
USER squadwatch
VOLUME /data
EXPOSE 7420
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:7420/healthz"]
ENTRYPOINT ["squadwatch", "serve", "--addr", "0.0.0.0:7420", "--data-dir", "/data"]
