# Fails a pull request that breaks a strict rule. Copy it to .github/workflows, and set the
# repository variable PATHRULE_SOURCE to the git address of Pathrule.
name: Pathrule
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      BASE: origin/${{ github.base_ref }}
      SOURCE: ${{ vars.PATHRULE_SOURCE }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: cargo install --locked --git "$SOURCE" pathrule
      # The base branch's rules, which this pull request cannot change.
      - run: git show "$BASE:.pathrule.jsonl" > "$RUNNER_TEMP/rules.jsonl"
      - run: pathrule check --base "$BASE" --rules "$RUNNER_TEMP/rules.jsonl"
