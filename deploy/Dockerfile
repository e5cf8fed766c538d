# From the repository's root: docker build --file deploy/Dockerfile --tag tierlog .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release --bin tierlog && cp target/release/tierlog /tierlog

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin tierlog \
    && install --directory --owner tierlog --group tierlog /var/lib/tierlog
COPY LICENSE /usr/share/doc/tierlog/
COPY deploy/image.properties /etc/tierlog/server.properties
COPY --from=build /tierlog /usr/local/bin/

# By number, or Kubernetes cannot tell that it is not root.
USER 10001:10001
VOLUME /var/lib/tierlog
EXPOSE 9092 9644 9645
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "http://127.0.0.1:9644/readyz"]
ENTRYPOINT ["tierlog"]
CMD ["serve", "/etc/tierlog/server.properties"]
