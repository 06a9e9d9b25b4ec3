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
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "${INTERAUDIT_SOURCE:?Set this CI variable to a wheel or git URL of interaudit.}"
      - run: interaudit check --html audit.html --json audit.json --markdown - >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: interaction-audit
          path: audit.*
