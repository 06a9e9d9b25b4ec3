"""All scenarios and everyday studies, by name."""

import designs
import other_designs
import outcomes
import repeated
import scenarios
import studies
import variations

EVERYDAY = (studies, variations, designs, other_designs, repeated, outcomes)
FALSE = {name: own for module in EVERYDAY for name, own in module.FALSE.items()}
TRUE = {name: own for module in EVERYDAY for name, own in module.TRUE.items()}
CURVES = scenarios.CURVES | repeated.CURVES | outcomes.CURVES
SCENARIOS = CURVES | scenarios.SCENARIOS
