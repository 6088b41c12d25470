name: wasmtime

on:
  schedule:
    - cron: "47 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: wasmtime

jobs:
  drop-in:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 180
    env:
      WASM_SPEC: /tmp/testsuite
      CLIF_RUNTESTS: /tmp/wasmtime/cranelift/filetests/filetests/runtests
    steps:
      - uses: actions/checkout@v4
      - name: Install the tools
        run: |
          apt-get update -qq
          apt-get install -y -qq clang lld wasi-libc libclang-rt-dev-wasm32 npm
          rustup component add clippy
      - name: Fetch the suites
        run: |
          git clone --filter=blob:none --no-checkout "$GITHUB_SERVER_URL/WebAssembly/testsuite" /tmp/testsuite
          git -C /tmp/testsuite checkout 193e551
          git clone --filter=blob:none --no-checkout "$GITHUB_SERVER_URL/bytecodealliance/wasmtime" /tmp/wasmtime
          git -C /tmp/wasmtime checkout e6b33de513
      - run: cargo clippy --locked --workspace --all-features --all-targets -- -D warnings
        working-directory: interop/drop-in
      - run: ci/wasmtime
      - run: ci/wasmtime corpus
      - run: cargo run --locked --release -p regproof-bench -- --runs 1 target/wasmtime/corpus/*.lir
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs
          path: target/wasmtime/logs
