- id: leakguard
  name: leakguard
  description: Find code that lets the future into a forecast, in scripts, notebooks and configs. Installs no framework.
  entry: leakguard check
  language: python
  types_or: [python, jupyter, yaml, json, toml]
  require_serial: true # one process sees all the files, so a finding that spans two is reported once
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- id: leakguard-audit
  name: leakguard audit
  description: Run the audits under [[tool.leakguard.audit]], with the leakguard of your own environment.
  entry: leakguard audit
  language: system
  pass_filenames: false
  always_run: true # weights and data often change outside git
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
