# One image with both binaries: the operator gives its own image to the clusters that it runs.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package skerry --package skerry-operator \
    && install -D --strip --target-directory=/out/bin target/release/skerry target/release/skerry-operator \
    && mkdir /out/data

# The C library and CA certificates, with no shell and no package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/bin/ /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/data /data
# Numeric, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENV SKERRY_DATA=/data
EXPOSE 9200 9300 9400
ENTRYPOINT ["skerry"]
CMD ["--help"]
