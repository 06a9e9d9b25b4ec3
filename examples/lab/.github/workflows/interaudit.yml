name: Interaction audit
on: [push, pull_request]
permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    env:
      INTERAUDIT_SOURCE: ${{ vars.INTERAUDIT_SOURCE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "${INTERAUDIT_SOURCE:?Set this CI variable to a wheel or git URL of interaudit.}"
      - run: interaudit check --html audit.html --json audit.json --markdown - >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: interaction-audit
          path: audit.*
