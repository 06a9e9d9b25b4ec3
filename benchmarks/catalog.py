"""All scenarios and everyday studies, by name."""

import designs
import other_designs
import repeated
import scenarios
import studies
import variations

FALSE = studies.FALSE | variations.FALSE | designs.FALSE | other_designs.FALSE | repeated.FALSE
TRUE = studies.TRUE | variations.TRUE | designs.TRUE | other_designs.TRUE | repeated.TRUE
CURVES = scenarios.CURVES | repeated.CURVES
SCENARIOS = CURVES | scenarios.SCENARIOS
