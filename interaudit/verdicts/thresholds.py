"""Every cutoff that decides a verdict or a check's status, with its reason.

Alpha is the user's. docs/error-rates.md shows what these values do together.
"""

# The adjusted test.

# Past this overlap, what is left of the term is rounding error.
ALL_OVERLAP = 1 - 1e-6
# A rival has one knot for this many rows. With a knot at every value, it could pass through the
# extreme rows of a skewed variable one by one, and those say most about a product.
ROWS_PER_KNOT = 20
# With fewer degrees of freedom between groups, a wiggly curve cannot be told from their variance.
FEW_GROUPS = 25
# A needless mimic costs power, so a rival must predict the term at this level to get one.
MIMIC_LEVEL = 0.05
# Below this overlap, the term's own variables must earn their mimics too. Above it, skewed
# variables could hide their dependence from that test.
SMALL_OVERLAP = 0.3
# A control factor with more levels than this is a set of groups, not a variable to interpret.
MANY_LEVELS = 50
# A product with a factor of more levels than this, such as years, is a control, not a hypothesis.
MOST_LEVELS_OF_A_HYPOTHESIS = 12
# Dummies are also many where there is one for every 25 rows: correcting their leverage twice would
# then inflate the variance by 4% or more. A handful never are.
ROWS_PER_DUMMY, LEAST_DUMMIES = 25, 10

# Errors are model-based only if tests at this level show no sign of unequal noise.
EVEN_NOISE_LEVEL = 0.1

# The verdict.

# Skewed variables make the limit of chance very wide, but an overlap of most of the term, at twice
# what chance gives on average, is no borderline matter.
MOST_OF_TERM, TIMES_CHANCE = 0.5, 2.0
# Less widens the term's error by under half a percent, so it cannot be why the term is lost.
LEAST_OVERLAP = 0.01
# Less widens it by under 9%. If curves do not move the estimate either, the term was borderline.
TELLING_OVERLAP = 0.15
# Robust errors that are less than this many times as wide only tip a borderline result.
WIDER_ERRORS = 1.1
# Overdispersion is named if Pearson's ratio is this large, and significant at this level.
OVERDISPERSED, OVERDISPERSION_LEVEL = 1.5, 0.01

# The simulated null.

# The adjusted test is doubted if even the lower bound of its rate is this many times alpha.
TOLERATED_EXCESS = 1.5

# Dependence that the formula leaves out.

# Fewer levels make a variable, not a set of groups, unless the term is constant within them.
LEAST_GROUPS, LEAST_UNITS = 10, 5
# Where more rows than this are alone, the others cannot widen an error by much.
MOST_GROUPS_PER_ROW = 0.9
# A column that is empty more often is no record of who or what a row belongs to.
MOST_UNLABELED = 0.2
# The levels that all candidates share. A column of labels is a grouping on its face, and a needless
# random intercept costs little. Repeated predictors and time have only the residuals to show.
GROUPING_LEVEL, UNNAMED_LEVEL = 0.1, 0.01
# Dependence that adds a smaller share to the term's variance leaves false alarms under 7%.
WIDER_VARIANCE = 0.15
# In a large survey, the cells of two ratings always differ a little. People or items differ more.
LEAST_LIKENESS = 0.03
# Neighbors in time that are this alike, a correlation of about twice as much, count as labels do.
LIKE_NEIGHBORS = 0.1

# Omitted moderation.

# All products go in at once if they take one column for 25 rows or less, within these bounds.
# More would cost power, so they are then screened.
ROWS_PER_PRODUCT, FEW_PRODUCTS, MOST_PRODUCTS = 25, 4, 40
# A control factor's slopes cannot be estimated from fewer rows per level.
ROWS_PER_LEVEL = 8
# Products with units or their means cost power by their nature, so the estimate must also fall.
BETWEEN_FALL, FALLS_AWAY = 1 / 3, 2 / 3
# Group means with less of a variable's variance come from a few missing rows in a balanced design.
LEAST_BETWEEN = 0.005
# The remedy names only the products that do this share of what all of them do.
NEARLY_ALL = 0.8

# Random slopes.

# A slope whose score test is weaker than this would get a variance of zero, or nearly. The slope
# that sets the term's error gets more benefit of the doubt than those below it.
SLOPE_WORTH_FITTING, HIGHEST_SLOPE_WORTH_FITTING = 0.1, 0.3

# Influence and support.

HANDFUL = 5
# Leaving anything out can tip a borderline p-value, so the estimate must also fall by this share.
SINGLE_FALL, HANDFUL_FALL = 0.25, 0.5
# Some group always pulls most. It is suspect only this many standard deviations out.
OUTLYING_GROUP = 3.0
# Noise puts influential rows on both sides, so a handful must outweigh its opposite by this much.
ONE_SIDED = 2.0
# In a small sample, any handful is a large part of the evidence.
ROWS_PER_HANDFUL_ROW = 40
# With less of the data in a range common to all levels, slopes are compared by extrapolation.
LEAST_COMMON_SUPPORT = 0.1

# The response's scale.

# A smaller pile at a bound bends the means too little to make a product.
LEAST_PILE = 0.05
# Another power of the response must win a likelihood-ratio test at 1%, and a power with a name is
# preferred unless it loses one at 5%.
CLEARLY_BETTER, AS_GOOD = 6.63, 3.84
# A free function must beat the best power at this level.
FREE_FUNCTION_LEVEL = 0.01
# A bend must show at this level, in the spread or in the zeros. One that makes a significant
# product shows there several times as clearly.
BENT_LEVEL = 0.01
# A transformation must take at least half of the change in spread away.
SPREAD_LEFT = 0.5
# Any refit can tip a borderline p-value, so the statistic must also fall by this share.
SCALE_FALL = 0.25
# A response with no more values than a scale from 0 to 10 is a rating.
MOST_RATINGS = 11
# The variance of counts is proportional to their mean, which makes these powers fit best.
POWERS_OF_COUNTS = 0.25, 0.75
# Where a model expects this many rows beyond the last one, chance would leave none once in 1,000.
MISSING_ROWS = 7
# Trimming a smaller share bends the means by next to nothing.
MISSING_SHARE = 0.003

# Unreliable predictors.

# The least that a published scale is expected to reach.
USUAL_RELIABILITY = 0.7
# Below this correlation, errors in two variables turn next to nothing of a curve into a product.
UNRELATED = 0.03

# An interaction that is no product.

# In a large sample nothing is exactly a product. This much of the noise's variance is worth saying.
WORTH_FLAGGING = 0.005

# The corrected model.

# A curve with fewer degrees of freedom beyond its line is as good as straight.
BENT_EDF = 0.5
# A robust term needs no other model if curves move it by a smaller share.
NOTABLE_SHIFT = 0.2
# Curves are rich enough once the estimate is within this many errors of the adjusted one.
NEAR_ERRORS = 1.0

# The shape of a main effect.

# A polynomial is recommended over the chosen powers only if its BIC is lower by this much.
CLEARLY_LOWER_BIC = 6
# A person's spline is straight below this many degrees of freedom: 1, and rounding.
STRAIGHT_EDF = 1.001
