"""R code for models of repeated measures: aov and afex, nlme, and geepack."""

from collections.abc import Iterator
from itertools import pairwise

from interaudit.engine.correlation import Autoregressive
from interaudit.formula.syntax import quote_text
from interaudit.formula.terms import RandomTerm, Term
from interaudit.model.series import read_time
from interaudit.model.study import Study
from interaudit.procedures.two_step import TwoStep
from interaudit.report.rscript.models import (
    additive_columns,
    fixed_in_r,
    groups_in_r,
    offsets_in_r,
    terms_in_r,
)
from interaudit.report.rscript.spelling import in_r
from interaudit.support.arrays import nested_in

CORRECTIONS = {"none": "none", "greenhouse-geisser": "GG", "huynh-feldt": "HF"}
GEE_FAMILIES = ("gaussian", "binomial", "poisson", "gamma")


def has_script(study: Study) -> bool:
    """nlme needs nested groups with one covariance each, and geepack one set of clusters."""
    options, random = study.spec.options, _nested(study)
    if not options.correlation:
        return True
    if study.is_gee:
        plain = len(options.clusters) == 1 and not options.series
        return plain and study.outcome.family.name.removeprefix("quasi") in GEE_FAMILIES
    groups = study.groups_of(own.group for own in random)
    dated = options.time and read_time(study.spec, options.time, study.sample.rows).dated
    return (
        not (dated or study.formula.offsets or options.clusters)
        and len(random) == len(study.random_terms)
        and all(own.correlated for own in random)
        and all(nested_in(inner.codes, outer.codes) for outer, inner in pairwise(groups))
    )


def _nested(study: Study) -> list[RandomTerm]:
    return sorted(study.formula.random, key=lambda own: study.groups_of([own.group])[0].count)


def anova_lines(study: Study, name: str) -> Iterator[str]:
    strata = study.formula.strata
    atoms = {atom: f".e{n}" for n, atom in enumerate(dict.fromkeys(sum(strata, ())), 1)}
    response, correction = in_r(study.formula.response, study), study.spec.options.sphericity
    yield f"# The {name} model"
    yield from (f"d${own} <- factor(with(d, {in_r(atom, study)}))" for atom, own in atoms.items())
    error = " + ".join(":".join(atoms[atom] for atom in term) for term in strata)
    right = " + ".join([fixed_in_r(study), *offsets_in_r(study), f"Error({error})"])
    yield f"{name} <- aov({response} ~ {right}, droplevels(d[d$.used, ]))"
    yield f"print(summary({name}))"
    if correction:
        yield (
            "# That table is sequential and uncorrected. afex::aov_car() gives the reported one, "
            f'with anova_table = list(correction = "{CORRECTIONS[correction]}")'
        )


def _series_lines(study: Study) -> Iterator[str]:
    """.s numbers the series, and .t the steps within them."""
    spec, random, correlation = study.spec, _nested(study), study.outcome.correlation
    series: Term = spec.series or (random[-1].group if random else (*spec.clusters, ())[0])
    yield from (f"d$.g{n} <- {groups_in_r(own.group, study)}" for n, own in enumerate(random, 1))
    yield f"d$.s <- {groups_in_r(series, study) if series else 'factor(1)'}"
    time = "ave(1 * d$.used, d$.s, FUN = cumsum)"
    if spec.options.time and isinstance(correlation, Autoregressive):
        column = f"with(d, {read_time(spec, spec.options.time, study.sample.rows).ordered})"
        time = f"as.numeric(as.character({column})) / {correlation.unit:.15g}"
        time = f"xtfrm(factor(replace({column}, !d$.used, NA)))" if study.is_gee else time
    yield f"d$.t <- {time}"
    yield "d$.t <- round(d$.t - ave(d$.t, d$.s, FUN = function(t) min(t, na.rm = TRUE)), 6)" * (
        not study.is_gee
    )


def _structure(study: Study, within: str, held: bool = False) -> str:
    if (correlation := study.outcome.correlation) is None:
        return "NULL"
    kind, form = "corCompSymm", f"form = ~ 1 | {within}"
    if isinstance(correlation, Autoregressive):
        kind, form = "corAR1" if correlation.lowest else "corCAR1", f"form = ~ .t | {within}"
    return f"nlme::{kind}({f'{correlation.value:.6g}, fixed = TRUE, ' * held}{form})"


def _random(study: Study) -> tuple[str, str]:
    """nlme's argument, and the groups of the correlation as it wants them."""
    random, correlation = _nested(study), study.outcome.correlation
    names = [f".g{n}" for n in range(1, len(random) + 1)]
    effects = [" + ".join(terms_in_r(own.effects, study)) for own in random]
    listed = ", ".join(f"{name} = ~ {own}" for name, own in zip(names, effects, strict=True))
    finest = study.groups_of([random[-1].group])[0].count if random else 0
    names += [".s"] * bool(not random or (correlation and correlation.series.count > finest))
    return f"random = list({listed}), " * bool(random), "/".join(names)


def correlated_lines(study: Study, name: str) -> Iterator[str]:
    options, response = study.spec.options, in_r(study.formula.response, study)
    formula = f"{response} ~ {' + '.join([fixed_in_r(study), *offsets_in_r(study)])}"
    yield f"# The {name} model"
    yield from filter(None, _series_lines(study))
    if study.is_gee:
        family = study.outcome.family.r_source.removeprefix("quasi")
        yield f"{name} <- geepack::geeglm({formula}, {family},"
        yield "  droplevels(d[d$.used, ][order(d$.s[d$.used], d$.t[d$.used]), ]), .w,"
        yield f"  id = .s, waves = .t, corstr = {quote_text(str(options.correlation))})"
        yield f"b <- coef(summary({name})); print(cbind(b, z = b[, 1] / b[, 2]))"
        return
    random, within = _random(study)
    yield f"{name} <- nlme::{'lme' if random else 'gls'}({formula}, droplevels(d[d$.used, ]),"
    yield f"  {random}correlation = {_structure(study, within)}, weights = ~ I(1 / .w)" + (
        ', method = "ML")' if options.ml else ")"
    )
    yield f"print(coef(summary({name})))"


def correlated_two_step(study: Study, two_step: TwoStep) -> Iterator[str]:
    if not study.outcome.family.linear or not study.lines:
        yield "# No short script gives this model's two-step test"
        return
    terms, (random, within) = list[str](), _random(study)
    yield "# Step one: smooths and main effects, no interactions, at the reported correlation"
    yield from additive_columns(study, two_step, terms)
    yield from (f"d$.y <- d$.y - with(d, {offset})" for offset in offsets_in_r(study))
    yield "used <- droplevels(d[d$.used, ])"
    weights = "weights = .w, " * bool(study.spec.options.weights)  # they would turn REML off
    yield f'one <- gamm(.y ~ {" + ".join(terms)}, data = used, {weights}method = "REML",'
    yield f"  {random}correlation = {_structure(study, within, held=True)})"
    yield "# Step two: the whole fixed formula on what step one leaves"
    yield "used$.y <- residuals(one$lme)"
    yield f"two <- nlme::gls(.y ~ {fixed_in_r(study)}, used, {_structure(study, '.s', held=True)},"
    yield "  weights = ~ I(1 / .w))"
    yield "print(coef(summary(two)))"
