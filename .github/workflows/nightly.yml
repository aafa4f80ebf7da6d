name: Nightly campaign

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      # A shard that finds a failure must not stop the others.
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3, 4, 5, 6, 7]
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          scenario: swarm
          world: sim
          # A million seeds that no earlier night has had.
          seeds: ${{ github.run_number }}000000-${{ github.run_number }}999999
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          for: 45m
          max-unknown: 1
          artifact: shard-${{ matrix.shard }}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      # Not `go run`, which would turn every exit code into 1.
      - run: go install ./cmd/zabotage
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - run: zabotage merge shards --max-unknown 1 --out nightly
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: nightly
          path: nightly
