# Each hook checks the whole project, since one skill's change can break its neighbours.
# Without always_run, pre-commit skips a commit that only deletes files or changes links.
- id: skill-tiers-lint
  name: skill-tiers lint
  description: Are the skills and their eval files well formed?
  entry: skill-tiers lint
  language: python
  language_version: python3.15
  pass_filenames: false
  always_run: true
- id: skill-tiers-scan
  name: skill-tiers scan
  description: Are the skills safe to install?
  entry: skill-tiers scan
  language: python
  language_version: python3.15
  pass_filenames: false
  always_run: true
- id: skill-tiers-trigger
  name: skill-tiers trigger
  description: Do the descriptions attract the right prompts, and only those?
  entry: skill-tiers trigger
  language: python
  language_version: python3.15
  pass_filenames: false
  always_run: true
