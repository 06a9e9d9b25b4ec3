interaction-audit:
  image: python:3.12
  script:
    - pip install "${INTERAUDIT_SOURCE:?Set this CI variable to a wheel or git URL of interaudit.}"
    - interaudit check --html audit.html --json audit.json
  artifacts:
    when: always
    paths: [audit.html, audit.json]
