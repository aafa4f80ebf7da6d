name: zabotage
description: Break a ZooKeeper ensemble on purpose, and fail the job if it breaks a promise.
branding: {icon: zap, color: red}

inputs:
  scenario:
    description: A scenario file, or the name of a built-in scenario.
    default: default
  server:
    description: zabd, the path of a zabd binary, apache, apache:DIR or image:NAME.
    default: zabd
  world:
    description: docker or sim.
    default: docker
  config:
    description: A zoo.cfg whose settings every server gets.
  known:
    description: A file of known failures, which are reported but do not fail the job.
  to:
    description: The server that the scenario's upgrades move nodes to.
  to-config:
    description: The zoo.cfg that the scenario's upgrades move nodes to.
  baseline:
    description: The folder of an earlier campaign with the same seeds. The job fails if this one is worse by more than noise.
  without:
    description: Kinds of fault to leave out, with commas between them.
  seed:
    description: The seed of a single run. By default a new one is drawn.
  seeds:
    description: A range such as 1-1000, which makes this a campaign.
  shard:
    description: The part of a campaign to run, as I/N with I from 0.
  for:
    description: The longest that a campaign may take, such as 30m.
  max-unknown:
    description: The percentage of a campaign's runs that may be unknown. By default none may.
  artifact:
    description: The name under which the folder is uploaded. By default a unique one.

outputs:
  folder:
    description: The folder of the run or the campaign.
    value: ${{ steps.run.outputs.folder }}
  exit-code:
    description: 0 valid, 1 invalid, 2 bad input, 3 unknown, 4 the environment failed.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    # setup-go sets GOTOOLCHAIN=local for the rest of the job, and run.sh puts back what was there.
    - id: before
      shell: bash
      run: echo "toolchain=${GOTOOLCHAIN:-}" >>"$GITHUB_OUTPUT"
    - uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        # Its cache can only be keyed on files in the workspace, and the action's own are outside it.
        cache: false
    - id: run
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/run.sh"'
      # Inputs travel in the environment, where a shell cannot take them for code.
      env:
        GOTOOLCHAIN_BEFORE: ${{ steps.before.outputs.toolchain }}
        INPUT_SCENARIO: ${{ inputs.scenario }}
        INPUT_SERVER: ${{ inputs.server }}
        INPUT_WORLD: ${{ inputs.world }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_KNOWN: ${{ inputs.known }}
        INPUT_TO: ${{ inputs.to }}
        INPUT_TO_CONFIG: ${{ inputs.to-config }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_WITHOUT: ${{ inputs.without }}
        INPUT_SEED: ${{ inputs.seed }}
        INPUT_SEEDS: ${{ inputs.seeds }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_FOR: ${{ inputs.for }}
        INPUT_MAX_UNKNOWN: ${{ inputs.max-unknown }}
    - if: always() && steps.run.outputs.folder != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact || steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.folder }}
