name: heaptrial gate
description: Fails when a change to an allocator loses a defence, breaks a program, or costs more.

# An input that is left empty takes its value from heaptrial.toml.
inputs:
  against:
    description: The git revision that is the baseline.
    default: ""
  bisect:
    description: If true, a failed gate also finds the first failing commit.
    default: "false"
  baseline:
    description: In place of a revision, a library, a recipe file or a recipe's name.
    default: ""
  candidate:
    description: The allocator after the change.
    default: ""
  policy:
    description: A policy file.
    default: ""
  suites:
    description: The suites to run, one on each line.
    default: ""
  only:
    description: Globs of the ids to run, one on each line.
    default: ""
  env:
    description: Variables for the trials, one [baseline:|candidate:]KEY=VALUE on each line.
    default: ""
  budget:
    description: Seconds for the checks in doubt.
    default: ""
  undecided:
    description: What an undecided gate does to the job, fail or warn.
    default: fail
  out:
    description: The results folder, which must not hold results already.
    default: heaptrial-gate
  artifact:
    description: The name of the artifact with the reports. Empty uploads nothing.
    default: heaptrial-gate

outputs:
  answer:
    description: pass, fail or undecided; error if the gate reached no verdict.
    value: ${{ steps.gate.outputs.answer }}
  junit:
    description: The verdict as a JUnit file.
    value: ${{ inputs.out }}/gate.xml

runs:
  using: composite
  steps:
    # The Pythons that setup-python fetches are built for the runner's system, and not for a
    # container's, so a container job uses its own python3.
    - id: python
      if: ${{ !job.container.id }}
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false

    # Paths come from variables: in a container, the contexts hold those of the host.
    - id: install
      name: Install heaptrial
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        CONTAINER: ${{ job.container.id }}
      run: |
        if [ -n "$CONTAINER" ]; then
          # The checkout belongs to the runner's user, so git would refuse it.
          git config --global --add safe.directory '*'
        fi
        "${PYTHON:-python3}" -m venv "$RUNNER_TEMP/heaptrial"
        "$RUNNER_TEMP/heaptrial/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../.."

    # Inputs arrive as variables, so that the shell never reads them as code.
    - id: gate
      name: Run the gate
      shell: bash
      env:
        GATE_AGAINST: ${{ inputs.against }}
        GATE_BISECT: ${{ inputs.bisect }}
        GATE_BASELINE: ${{ inputs.baseline }}
        GATE_CANDIDATE: ${{ inputs.candidate }}
        GATE_POLICY: ${{ inputs.policy }}
        GATE_SUITES: ${{ inputs.suites }}
        GATE_ONLY: ${{ inputs.only }}
        GATE_ENV: ${{ inputs.env }}
        GATE_BUDGET: ${{ inputs.budget }}
        GATE_OUT: ${{ inputs.out }}
      run: |
        arguments=(--out "$GATE_OUT")
        if [ "$GATE_BISECT" = true ]; then arguments+=(--bisect); fi
        add() {
          while read -r value; do
            if [ -n "$value" ]; then arguments+=("$1" "$value"); fi
          done <<<"$2"
        }
        add --against "$GATE_AGAINST"
        add --baseline "$GATE_BASELINE"
        add --candidate "$GATE_CANDIDATE"
        add --policy "$GATE_POLICY"
        add --suite "$GATE_SUITES"
        add --only "$GATE_ONLY"
        add --env "$GATE_ENV"
        add --budget "$GATE_BUDGET"

        status=0
        "$RUNNER_TEMP/heaptrial/bin/heaptrial" gate "${arguments[@]}" || status=$?
        answer=error
        if [ -f "$GATE_OUT/gate.json" ]; then
          case $status in 0) answer=pass ;; 1) answer=fail ;; 3) answer=undecided ;; esac
        fi
        if [ "$answer" != error ]; then
          cat -- "$GATE_OUT/gate-annotations.txt"
          cat -- "$GATE_OUT/gate.md" >>"$GITHUB_STEP_SUMMARY"
        fi
        echo "answer=$answer" >>"$GITHUB_OUTPUT"

    - if: inputs.artifact != '' && steps.gate.outputs.answer != 'error'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}

    - id: conclude
      name: Conclude
      shell: bash
      env:
        ANSWER: ${{ steps.gate.outputs.answer }}
        UNDECIDED: ${{ inputs.undecided }}
      run: |
        echo "The gate's answer: $ANSWER"
        [ "$ANSWER" = pass ] || [ "$ANSWER/$UNDECIDED" = undecided/warn ]
