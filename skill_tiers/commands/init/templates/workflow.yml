name: Skills

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      skill:
        description: The skills to run real agents on. This spends tokens.
        default: "*"

permissions:
  contents: read

jobs:
  free:
    if: github.event_name != 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # --new-since needs the merge base.
          persist-credentials: false
      - uses: astral-sh/setup-uv@v10.4.2
        with:
          python-version: "3.15"
          enable-cache: true
          cache-dependency-glob: noxfile.py
      - if: github.event_name == 'pull_request'
        run: uvx nox -t skills -- --new-since "origin/$GITHUB_BASE_REF" --format github --markdown "$GITHUB_STEP_SUMMARY" --html report.html
      - if: github.event_name != 'pull_request'
        run: uvx nox -t skills -- --format github --markdown "$GITHUB_STEP_SUMMARY" --html report.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: skills-report
          path: report.html

  behavioral:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v10.4.2
        with:
          python-version: "3.15"
          enable-cache: true
          cache-dependency-glob: noxfile.py
      - run: uvx nox -t skills-paid -- --include "$SKILL" --yes --markdown "$GITHUB_STEP_SUMMARY" --html .skill-tiers/report.html
        env:
          SKILL: ${{ inputs.skill }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: skills-behavioral
          path: .skill-tiers
          include-hidden-files: true
