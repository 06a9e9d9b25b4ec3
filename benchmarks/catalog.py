"""All everyday studies, by name."""

import designs
import other_designs
import studies
import variations

FALSE = studies.FALSE | variations.FALSE | designs.FALSE | other_designs.FALSE
TRUE = studies.TRUE | variations.TRUE | designs.TRUE | other_designs.TRUE
