# Pushing a tag such as v0.1.0 tests that commit, and then publishes the command, the wheels and the crates.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install stable --profile default
      - name: The tag, the crates and the changelog name one version
        run: scripts/release-notes "${GITHUB_REF_NAME#v}" >notes.md
      - name: Licences, sources and advisories
        run: scripts/dependencies advisories
      - run: scripts/test
      - name: Each crate builds from its package
        run: cargo package --locked --workspace --exclude thalweg-python --exclude thalweg-fuzz --allow-dirty
      - uses: actions/upload-artifact@v4
        with:
          name: notes
          path: notes.md

  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, processor: x86_64}
          - {runner: ubuntu-22.04-arm, processor: aarch64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal
      - run: RUSTFLAGS=--emit=mir cargo build --locked --release
      - name: The compiler has dropped no comparison
        run: python3 scripts/miscompiled.py target/release/deps/*thalweg*.mir
      - name: Pack the command with its manual and its completions
        run: scripts/archive target/release/thalweg dist
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist --target-dir target/wheel
          manylinux: "2_28"
      - name: The wheel runs the sales template
        run: |
          python3 -m venv "$RUNNER_TEMP/python"
          "$RUNNER_TEMP/python/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/python/bin/thalweg" init "$RUNNER_TEMP/sales" --template sales
          "$RUNNER_TEMP/python/bin/thalweg" run "$RUNNER_TEMP/sales/tasks/sales.yaml"
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.processor }}
          path: dist

  publish:
    needs: [verify, build]
    runs-on: ubuntu-24.04
    # Holds the token of crates.io, and is what PyPI trusts.
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal
      - name: Publish the crates
        run: cargo publish --locked --workspace --exclude thalweg-python --exclude thalweg-fuzz --no-verify
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: mkdir wheels && cp dist/*.whl wheels/
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - name: Publish the archives
        working-directory: dist
        run: |
          sha256sum -- *.tar.gz *.whl >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md -- *.tar.gz *.whl SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
