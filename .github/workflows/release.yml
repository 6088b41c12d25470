name: release

on:
  schedule:
    - cron: "37 2 * * *"
  push:
    tags: ["*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  install:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      # Cargo cannot fetch from a shallow clone.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: ci/release install
