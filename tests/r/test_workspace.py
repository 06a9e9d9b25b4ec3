"""A whole workspace, and lists of fits, from real R."""

import json

import pytest

from tests.r.test_from_r import SOURCE, in_r, needs_r, packages  # noqa: F401

ANALYSIS = """
cars <- lm(mpg ~ wt * hp, mtcars)
best <- cars
additive <- lm(mpg ~ wt + hp, mtcars)
nested <- list(logs = lm(log(mpg) ~ wt * hp, mtcars), list(3, glm(am ~ wt * qsec, poisson, mtcars)))
several <- fixest::feols(c(mpg, qsec) ~ wt * disp, mtcars)
smooth <- mgcv::gam(mpg ~ s(qsec) + wt * hp, data = mtcars)
curve <- nls(mpg ~ a * wt^b, mtcars, list(a = 40, b = -1))
changing <- warpbreaks
stale <- lm(breaks ~ wool * tension, changing)
changing$breaks <- rev(changing$breaks)
stale_panel <- fixest::feols(breaks ~ wool * tension, changing)
changing$breaks <- rev(changing$breaks) + 1
by_hand <- new.env()
by_hand$robust <- MASS::rlm(mpg ~ wt + hp + product, transform(mtcars, product = wt * hp))
printed <- summary(cars)
written <- mpg ~ wt * hp
"""


@pytest.fixture(scope="module")
def workspace(packages, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("workspace")
    audit = """
    result <- interaudit_all(json = "all.json", csv = "all.csv", html = "all.html", simulations = 0)
    invisible(interaudit(cars, json = "one.json", simulations = 0))
    cat(nrow(as.data.frame(result)), class(try(assert_unambiguous(result), silent = TRUE)))
    """
    done = in_r(SOURCE + ANALYSIS + audit, folder)
    assert done.stdout == "9 try-error", done.stderr
    return folder, done.stderr


@needs_r
def test_every_fit_is_audited_counted_or_listed_under_its_own_name(workspace):
    folder, progress = workspace
    found = json.loads((folder / "all.json").read_text())
    models = {model["name"]: model for model in found["models"]}
    refused = {name for name, model in models.items() if "error" in model}
    assert refused == {"smooth", "stale_panel", "by_hand$robust"}
    assert set(models) - refused == {
        "stale",
        "best",
        "nested$logs",
        "nested[[2]][[2]]",
        "several[[1]] (lhs: mpg)",
        "several[[2]] (lhs: qsec)",
    }
    assert found["without_interaction"] == ["additive", "curve"]
    assert "The same fit is also named cars." in models["best"]["model"]["notes"]
    assert "data changed" in models["stale_panel"]["error"] and "Model 11 of 11." in progress
    assert "only the columns that the fit kept" in models["stale"]["model"]["notes"][-1]
    # anova(lm(breaks ~ wool * tension, warpbreaks))
    assert models["stale"]["interactions"][0]["reported"]["p_value"] == pytest.approx(0.02104, 1e-3)
    assert (
        models["best"]["interactions"]
        == json.loads((folder / "one.json").read_text())["interactions"]
    )


@needs_r
def test_a_list_keeps_its_names_and_advice_is_in_r(packages):  # noqa: F811
    done = in_r(
        SOURCE
        + """
        teeth <- lm(len ~ supp * factor(dose), ToothGrowth)
        result <- interaudit(list(teeth, other = teeth, update(teeth)), simulations = 0)
        assert_unambiguous(list(teeth), simulations = 0)
        steps <- result$models[[1]]$interactions[[1]]$next_steps
        cat(sapply(result$models, `[[`, "name"), steps[[2]], sep = "|")
        """
    )
    assert done.stdout.startswith("teeth|other|model 3|"), done.stderr
    assert 'split_from = list("FACTOR" = "COLUMN")' in done.stdout
