- id: pathrule
  name: Pathrule's strict rules
  description: Rejects a commit that breaks a strict rule. Needs pathrule on PATH.
  entry: pathrule check --staged
  language: system
  pass_filenames: false
  always_run: true
