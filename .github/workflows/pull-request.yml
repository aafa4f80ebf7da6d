name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the last release is compared with, and upgraded from
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make lint-go lint-shell lint-workflows apidiff cross
      # With CI unset, the tests that need a Debian package or outside data skip. .ci/run is the run in which none may.
      - run: env -u CI go test -race -timeout 20m ./...

  docker:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          scenario: default

  simulator:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          scenario: swarm
          world: sim
          seeds: 1-2000
          max-unknown: 1
