name: checks
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-24.04
    # Debian 12 has MLIR 22 among its packages.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # The image's Python is 3.11, and JAX needs 3.12.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/test
      - run: scripts/lint
  pytorch:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/test-pytorch
        env:
          PIP_NO_CACHE_DIR: "1"
