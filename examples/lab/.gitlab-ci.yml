interaction-audit:
  image: python:3.12
  script:
    - pip install "$INTERAUDIT_SOURCE"
    - interaudit check --html audit.html --json audit.json
  artifacts:
    when: always
    paths: [audit.html, audit.json]
