name: llvm

on:
  schedule:
    - cron: "47 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  llvm:
    strategy:
      fail-fast: false
      matrix:
        part:
          - llvm programs
          - llvm planted
          - llvm overhead
          - llvm fuzz
          - llvm-allocator programs
          - llvm-allocator csmith
          - llvm-allocator table
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - if: matrix.part == 'llvm programs'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ci/${{ matrix.part }}
        env:
          SEED: ${{ github.run_number }}000000
      - uses: actions/upload-artifact@v4
        if: failure() && matrix.part == 'llvm fuzz'
        with:
          name: llvm-findings
          path: target/llvm-findings
