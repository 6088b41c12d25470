name: test

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # The interface listings and the guard's instruction counts belong to one release of Rust.
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Allow the user namespaces that Chromium's sandbox needs
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Add LLVM's own packages, since Ubuntu 24.04 has no LLVM 22
        run: curl -fsSL https://apt.llvm.org/llvm.sh | sudo bash -s 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/regproof
            ~/.cargo/registry
          key: tools-${{ hashFiles('Cargo.lock', 'proofs/lean-toolchain', 'ci/*', '.ci/run') }}
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: regressions
          path: fuzz/regressions

  # The libraries, the command and the drop-in. The proofs, the C library and the benchmark need tools
  # that only the job above installs.
  other-hosts:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: macos-latest
            chromium: /Applications/Google Chrome.app/Contents/MacOS/Google Chrome
            firefox: /Applications/Firefox.app/Contents/MacOS/firefox
          - os: windows-latest
          # Ubuntu has Chromium only as a snap.
          - os: ubuntu-24.04-arm
            container: rust:1.95-bookworm
            chromium: /usr/bin/chromium
            firefox: /usr/bin/firefox-esr
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    env:
      CHROMIUM: ${{ matrix.chromium }}
      FIREFOX: ${{ matrix.firefox }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - if: matrix.container
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium firefox-esr
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo check --locked --workspace --exclude regproof-z3 --exclude regproof-python --all-targets
      - run: >-
          cargo test --locked --no-fail-fast -p regproof-lir -p regproof-checker -p regproof-core
          -p regproof-exec -p regproof-opt -p regproof-fuzz -p regproof-json -p regproof-regalloc2 -p regproof-view
      - run: cargo test --locked --no-fail-fast -p regproof --bins --test cli
      - run: cargo test --locked --no-fail-fast --workspace --manifest-path interop/drop-in/Cargo.toml
