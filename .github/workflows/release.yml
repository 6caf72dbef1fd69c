# A tag such as v0.1.0 publishes the archives and the chart as a release, and the image to GitHub's registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check licenses
      - run: rustup default 1.95
      - run: make test

  archive:
    needs: check
    strategy:
      matrix:
        # The binaries run on any C library that is as new as the builder's.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: make archive
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*.tar.gz

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - name: Push the image, and name it in the chart
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          make image IMAGE="$image:${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image:${GITHUB_REF_NAME#v}"
          sed -i "s|^  repository: skerry$|  repository: $image|" charts/skerry-operator/values.yaml
      - run: make chart
      - uses: actions/download-artifact@v4
        with:
          path: target/dist
          merge-multiple: true
      - name: Create the release
        working-directory: target/dist
        run: |
          sha256sum skerry-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes skerry-* SHA256SUMS
