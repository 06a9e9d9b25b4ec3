"""Response distributions, one class a file, with R's conventions for weights and likelihoods.

They are written here, not imported from statsmodels, because the Laplace gradient needs R's
likelihood conventions and importing statsmodels would double the command's start-up time.
"""

from interaudit.engine.families.beta import Beta
from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.cox import Cox
from interaudit.engine.families.gamma import Gamma
from interaudit.engine.families.gaussian import Gaussian
from interaudit.engine.families.inverse_gaussian import InverseGaussian
from interaudit.engine.families.likelihood import Likelihood
from interaudit.engine.families.negative_binomial import NegativeBinomial
from interaudit.engine.families.ordinal import Ordinal
from interaudit.engine.families.poisson import Poisson
from interaudit.engine.families.positive_counts import PositiveCounts
from interaudit.engine.families.quasi import QuasiBinomial, QuasiPoisson
from interaudit.engine.families.truncated import Truncated

# Those that users can ask for.
FAMILIES: dict[str, type[Likelihood]] = {
    family.name: family
    for family in (
        Gaussian,
        Binomial,
        Poisson,
        Gamma,
        InverseGaussian,
        NegativeBinomial,
        Ordinal,
        QuasiBinomial,
        QuasiPoisson,
        Truncated,
        PositiveCounts,
        Beta,
        Cox,
    )
}
