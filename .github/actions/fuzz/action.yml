name: Fuzz a register allocator
description: >-
  Builds regproof, tests an allocator that is a command, and uploads the reduced findings
  with a JUnit report. The runner needs rustup, which GitHub's have.

inputs:
  allocator-cmd:
    description: A shell command that reads a function on standard input and prints its allocation.
    required: true
  protocol:
    description: How the command gets its functions, which is `lir`, `json` or `json-lines`.
    default: lir
  machine:
    description: Use this machine only. It is the name of a built-in one, or a file.
    default: ""
  like:
    description: Use only the machines and shapes of instruction of these files, with one on each line.
    default: ""
  seconds:
    description: How long to fuzz.
    default: "300"
  seed:
    description: Chooses the cases. By default each run has others.
    default: ${{ github.run_id }}
  only:
    description: Use no other features than these, with commas between.
    default: ""
  with:
    description: Use these features too, with commas between. Those of LIR version 2 are off by default.
    default: ""
  all-features:
    description: If `true`, use every feature, those of LIR version 2 included.
    default: "false"
  without:
    description: Leave out these features, with commas between.
    default: ""
  timeout:
    description: The seconds after which an answer counts as a hang.
    default: "10"
  artifact:
    description: The name of the artifact that a failure uploads.
    default: regproof-findings

runs:
  using: composite
  steps:
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/build" "$RUNNER_TEMP/regproof"
    - shell: bash
      env:
        ALLOCATOR: ${{ inputs.allocator-cmd }}
        PROTOCOL: ${{ inputs.protocol }}
        MACHINE: ${{ inputs.machine }}
        LIKE: ${{ inputs.like }}
        DURATION: ${{ inputs.seconds }}
        SEED: ${{ inputs.seed }}
        ONLY: ${{ inputs.only }}
        WITH: ${{ inputs.with }}
        ALL: ${{ inputs.all-features == 'true' && '--all-features' || '' }}
        WITHOUT: ${{ inputs.without }}
        TIMEOUT: ${{ inputs.timeout }}
      run: |
        mkdir -p findings
        dumps=()
        while IFS= read -r dump; do [[ -z $dump ]] || dumps+=("--like=$dump"); done <<<"$LIKE"
        "$RUNNER_TEMP/regproof/bin/regproof" fuzz --allocator-cmd "$ALLOCATOR" --seconds "$DURATION" \
          --protocol "$PROTOCOL" ${MACHINE:+--machine "$MACHINE"} ${dumps[@]+"${dumps[@]}"} \
          --seed "$SEED" --timeout "$TIMEOUT" ${ONLY:+--only "$ONLY"} ${WITHOUT:+--without "$WITHOUT"} \
          ${WITH:+--with "$WITH"} ${ALL:+"$ALL"} --out findings --junit findings/junit.xml
    - uses: actions/upload-artifact@v4
      if: failure()
      with:
        name: ${{ inputs.artifact }}
        path: findings
