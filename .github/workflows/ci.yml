name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # Docker answers on these runners, so the tests start their Postgres with testcontainers.
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - targets: test
          - targets: vet lint
          - targets: test-console
          - targets: test-prometheus
            apt: prometheus
          - targets: test-deploy
            conda: kubernetes-helm postgresql=18
          - targets: test-postgres PG18_BIN="$TOOLS_BIN"
            apt: pgbouncer
            conda: postgresql=18
          - targets: test-dist dist
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - if: matrix.apt
        run: sudo apt-get update -qq && sudo apt-get install -y -qq --no-install-recommends ${{ matrix.apt }}
      - if: matrix.conda
        uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: tools
          create-args: -c conda-forge ${{ matrix.conda }}
      - if: matrix.conda
        name: Put those tools on the PATH
        run: |
          echo "TOOLS_BIN=$MAMBA_ROOT_PREFIX/envs/tools/bin" >>"$GITHUB_ENV"
          echo "$MAMBA_ROOT_PREFIX/envs/tools/bin" >>"$GITHUB_PATH"
      - run: make ${{ matrix.targets }}

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --build-arg VERSION="$GITHUB_SHA" --tag osbproxy .
      - run: docker run --rm --read-only --cap-drop ALL osbproxy version | grep "$GITHUB_SHA"
