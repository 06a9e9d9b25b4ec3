"""Sizes past which input is refused. docs/formulas-and-files.md lists them for users."""

FORMULA_CHARACTERS = 10_000
FORMULA_NESTING = 40
FORMULA_OPERATORS = 150
TERMS = 500
TERM_ORDER = 5
FIXED_COLUMNS = 1_000
SPLINE_COLUMNS = 2_000
POLYNOMIAL_DEGREE = 10
RANDOM_COLUMNS_PER_GROUP = 12
CROSSED_RANDOM_EFFECTS = 4_000
CROSSED_CELLS = 50_000_000
BASIS_SIZE = 320
SIMULATIONS = 100_000
CATEGORIES = 101
IMPUTATIONS = 1_000
DESIGN_CELLS = 200_000_000
UNPACKED_BYTES = 1_000_000_000
# The rectangle around a sheet's cells may be this large, or this many times as large as they are.
SPARSE_CELLS, EMPTY_PER_FILLED = 1_000_000, 20
LARGEST_VALUE = 1e100
# Longer lists of levels could be the names of people, and stay out of reports.
LISTED_LEVELS = 8
# Nor does any figure show a cell of fewer rows.
LEAST_IN_CELL = 5
