name: proof

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  weaken:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: proofs/weaken.py
      - run: cargo test --locked --package regproof-translate replay
        env:
          SUBMISSIONS: 10000
          SEED: ${{ github.run_number }}
