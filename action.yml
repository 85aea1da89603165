name: skill-tiers
description: Test a repository of Agent Skills, with annotations and a job summary.

inputs:
  command:
    description: A command of skill-tiers, such as check, scripts or behavioral.
    default: check
  arguments:
    description: Paths and flags, one word on each line.
    default: ""
  new-since:
    description: >-
      The git ref for --new-since. By default, a pull request's base branch.
      With an empty string, every finding counts.
    default: ${{ github.event_name == 'pull_request' && format('origin/{0}', github.base_ref) || '' }}
  token:
    description: The token with which the history for new-since is fetched.
    default: ${{ github.token }}
  python-version:
    description: The Python to run it with.
    default: "3.15"

outputs:
  html:
    description: The path of the HTML report.
    value: ${{ runner.temp }}/skill-tiers-reports/report.html
  sarif:
    description: The path of the SARIF report.
    value: ${{ runner.temp }}/skill-tiers-reports/report.sarif

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v10.4.2
      with:
        enable-cache: true
        cache-dependency-glob: ""
        cache-suffix: skill-tiers-${{ inputs.python-version }}
    - id: install
      shell: bash
      env:
        PYTHON_VERSION: ${{ inputs.python-version }}
        UV_NO_CONFIG: "1" # The checked repository must not choose what is installed.
      run: |
        cd "$GITHUB_ACTION_PATH"
        uv venv --quiet --clear --python "$PYTHON_VERSION" "$RUNNER_TEMP/skill-tiers"
        uv pip install --quiet --python "$RUNNER_TEMP/skill-tiers" --constraints constraints.txt .
    - id: fetch
      if: inputs.new-since != '' && contains(fromJSON('["check", "lint", "scan", "trigger"]'), inputs.command)
      shell: bash
      env:
        NEW_SINCE: ${{ inputs.new-since }}
        TOKEN: ${{ inputs.token }}
      run: |
        targets=()
        if [[ $(git rev-parse --is-shallow-repository) == true ]]; then
          targets+=(--unshallow "$(git rev-parse HEAD)")
        elif git rev-parse --quiet --verify --end-of-options "$NEW_SINCE^{commit}" >/dev/null; then
          exit 0
        fi
        targets+=("+refs/heads/*:refs/remotes/origin/*")
        # Git calls the helper only if the checkout kept no credentials.
        helper='!f() { echo username=x-access-token; echo "password=$TOKEN"; }; f'
        git -c "credential.$GITHUB_SERVER_URL.helper=$helper" fetch --quiet --no-recurse-submodules origin "${targets[@]}"
    - shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        NEW_SINCE: ${{ inputs.new-since }}
      run: |
        words=("$COMMAND")
        if [[ -n $NEW_SINCE ]]; then words+=("--new-since=$NEW_SINCE"); fi
        while IFS= read -r word; do
          if [[ -n $word ]]; then words+=("$word"); fi
        done <<<"$ARGUMENTS"
        reports=$RUNNER_TEMP/skill-tiers-reports
        programs=bin
        if [[ $RUNNER_OS == Windows ]]; then programs=Scripts; fi
        "$RUNNER_TEMP/skill-tiers/$programs/skill-tiers" "${words[@]}" --format github \
          --markdown "$GITHUB_STEP_SUMMARY" --html "$reports/report.html" --sarif "$reports/report.sarif"
