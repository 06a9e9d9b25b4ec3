"""The cutoffs of the rules, each with its reason. Alpha is the user's."""

# Any refit can tip a borderline p-value, so an alternative is named as the cause only if the
# statistic falls by this share.
TELLING_FALL = 0.25
# Where dependence and curves both lose a term, curves are the cause if they take this share of it.
MOST_OF_TERM = 0.5
# Skewed variables make the limit of chance very wide, but an overlap of most of the term, at twice
# what chance gives on average, is no borderline matter.
TIMES_CHANCE = 2.0
# Less widens the term's error by under half a percent, so it cannot be why the term is lost.
LEAST_OVERLAP = 0.01
# Less widens it by under 9%. If curves do not move the estimate either, the term was borderline.
TELLING_OVERLAP = 0.15
# Robust errors that are less than this many times as wide only tip a borderline result.
WIDER_ERRORS = 1.1
# Sizes and plans aim at this power.
USUAL_POWER = 0.8
