# This repository's gate, and an example to copy: shards run side by side, and
# the last job merges them. Make that job the required check.
name: gate
on: [push, pull_request]
permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go install ./cmd/faultproxy
      - run: faultproxy check replays compose.yml
      - run: faultproxy run replays --prove --shard ${{ matrix.shard }}/2 --out out
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: out

  gate:
    needs: shard
    if: always() # GitHub counts a skipped check as passed
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go install ./cmd/faultproxy
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: faultproxy report shards --out out
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: out
