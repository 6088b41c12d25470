name: fuzz

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: fuzz

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: target/corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      - run: ci/fuzz 3600
        env:
          SEED: ${{ github.run_number }}${{ matrix.shard }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: corpus-${{ matrix.shard }}
          path: target/corpus
          retention-days: 1
          overwrite: true
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: regressions-${{ matrix.shard }}
          path: fuzz/regressions
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: corpus-*
          path: target/shards
      - run: ci/fuzz merge target/shards/*
      - uses: actions/cache/save@v4
        with:
          path: target/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}

  planted:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: fuzz/planted/replay

  soundness:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: cargo run --locked -p regproof-properties --example mutants 300000 "$SEED"
        env:
          SEED: ${{ github.run_number }}

  mutants:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - run: ci/mutants
        env:
          SEED: ${{ github.run_number }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: mutants
          path: target/mutants/mutants.out
          overwrite: true

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Pin a Rust that cannot build regproof, as a user's repository may
        run: printf '[toolchain]\nchannel = "1.70.0"\n' >rust-toolchain.toml
      - id: example
        run: echo "features=$(python3 examples/allocator.py --features)" >>"$GITHUB_OUTPUT"
      - uses: ./.github/actions/fuzz
        with:
          allocator-cmd: python3 examples/allocator.py
          protocol: json-lines
          machine: x64
          only: ${{ steps.example.outputs.features }}
