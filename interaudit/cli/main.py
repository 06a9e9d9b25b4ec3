"""The command line: arguments and exit codes.

The numerical libraries load only when there is work.
"""

import codecs
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

import click

from interaudit import examples
from interaudit.cli.startup import quick_imports
from interaudit.errors import (
    BAD_INPUT,
    FINDING,
    INTERRUPTED,
    NOT_AUDITED,
    PASSED,
    InputError,
    described,
    is_disk_full,
)
from interaudit.inputs.choices import names_among
from interaudit.results import FINDINGS, CheckName, Verdict
from interaudit.text.phrases import shell_word, visible_lines
from interaudit.version import __version__

FORMULA_HELP = 'The model as in R or lme4, such as "y ~ x * z + (1|subject)".'
PLAIN_SIGNS = dict(zip("✓✗×–…Δχ²▁▂▃▄▅▆▇█", "*xx-.dX2_.:-=+*#", strict=True))
Command = Callable[..., int]


def option(*names: str, **settings: Any) -> Callable[[Any], Any]:
    """As click's, which would silently keep the last of an option that is given twice."""
    if settings.get("multiple") or settings.get("is_flag"):
        return click.option(*names, **settings)
    return click.option(*names, multiple=True, callback=_once, **settings)


def _once(_context: click.Context, parameter: click.Parameter, values: Sequence[Any]) -> Any:
    if len(values) > 1:
        raise click.UsageError(
            f"{parameter.opts[0]} is given {len(values)} times, but takes one value. Give it once."
        )
    return values[0] if values else None


def _all_of(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


pool_options = _all_of(
    option(
        "--family",
        metavar="NAME",
        help="Such as binomial, poisson or ordinal. [default: gaussian]",
    ),
    option(
        "--subset",
        metavar="EXPR",
        help='The rows to use, such as "rt > 200 & correct == 1".',
    ),
    option(
        "--contrasts",
        metavar="CODING",
        help="treatment or sum, for all factors. [default: treatment]",
    ),
    option("--alpha", type=float, help="The significance level for each term. [default: 0.05]"),
    option("--k", type=int, help="The splines' starting basis size. [default: 10]"),
    option(
        "--na",
        multiple=True,
        metavar="[COLUMN=]CODE",
        help="A further code for missing values. Repeatable.",
    ),
    option(
        "--not-na",
        multiple=True,
        metavar="[COLUMN=]CODE",
        help="A value that only looks like such a code. Repeatable.",
    ),
    option("--decimal", metavar="MARK", help="The decimal mark, where the file leaves it open."),
    option(
        "--sheet",
        metavar="NAME",
        help="A spreadsheet's sheet, a workspace's data frame, or a file in a zip.",
    ),
    option("--encoding", metavar="NAME", help="The file's encoding, such as windows-1250."),
    option(
        "--keep-summaries",
        is_flag=True,
        default=None,
        help="Rows that look like totals or means of others are observations.",
    ),
    option("--html", metavar="PATH", help="Write the full report. - is standard output."),
    option("--json", metavar="PATH", help="Write the results as JSON."),
)
model_options = _all_of(
    option("--link", metavar="NAME", help="The link function, if not the family's usual one."),
    option("--theta", type=float, help="The negative binomial's size, if it was held fixed."),
    option("--asymptote", type=float, metavar="P", help="A binomial link's lower asymptote."),
    option(
        "--imputations",
        metavar="COLUMN",
        help="The column that numbers stacked imputations.",
    ),
    option("--weights", metavar="COLUMN", help="Row weights. Needs --weight-type."),
    option("--weight-type", metavar="TYPE", help="precision, frequency or sampling."),
    pool_options,
)


def _sorted_out(arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The options that were given, and the reports' destinations."""
    given = {name: value for name, value in arguments.items() if value not in (None, ())}
    return given, {
        kind: given.pop(kind) for kind in ("json", "markdown", "html", "csv") if kind in given
    }


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="interaudit")
def cli() -> None:
    """Audit interaction effects: could a curved main effect explain them?

    To try it, run `interaudit example nlsy` and then the command that it prints.
    """


@cli.command()
@click.argument("data", required=False)
@option("--formula", help=FORMULA_HELP)
@option(
    "--config",
    metavar="PATH",
    help="The file that lists the models, without DATA. [default: interaudit.toml]",
)
@model_options
@option("--markdown", metavar="PATH", help="Write a short report, as for a CI job's summary.")
@option("--csv", metavar="PATH", help="Write one row for each term of each model.")
@option(
    "--robust-errors", is_flag=True, default=None, help="The model was reported with HC1 errors."
)
@option(
    "--cluster",
    multiple=True,
    metavar="COLUMN",
    help="Use cluster-robust errors. a^b combines columns. Twice for two-way clusters.",
)
@option(
    "--ml", is_flag=True, default=None, help="The mixed model was fitted by maximum likelihood."
)
@option(
    "--correlation",
    metavar="KIND",
    help="Of the residuals: ar1, exchangeable or independence. With --cluster, a GEE.",
)
@option("--series", metavar="COLUMN", help="The groups within which residuals are correlated.")
@option(
    "--sphericity",
    metavar="NAME",
    help="With Error(): type III tests, corrected by greenhouse-geisser, huynh-feldt or none.",
)
@option("--ties", metavar="NAME", help="A Cox model's method for tied times: efron or breslow.")
@option("--strata", metavar="COLUMN", help="A survey's strata, or 1. --cluster counts within them.")
@option("--replicate-weights", metavar="START", help="How a survey's replicate weights are named.")
@option("--replicate-scale", type=float, help="Their factor for the sum of squared differences.")
@option("--zero-inflation", metavar="FORMULA", help='The model of excess zeros, such as "~ 1".')
@option("--dispersion", metavar="FORMULA", help="The model of a beta response's precision.")
@option("--term", "terms", multiple=True, metavar="TERM", help="Audit only this term. Repeatable.")
@option(
    "--split-from", multiple=True, metavar="X=x", help="Factor X was cut from column x. Repeatable."
)
@option("--time", metavar="COLUMN", help="The column that orders the rows in time.")
@option("--place", multiple=True, metavar="COLUMN", help="A column of coordinates. Give both.")
@option("--chance", type=float, metavar="P", help="The guessing rate of a forced-choice task.")
@option(
    "--own-scale",
    is_flag=True,
    default=None,
    help="The question is about the response's scale as given.",
)
@option(
    "--reliability", multiple=True, metavar="X=R", help="A predictor's reliability. Repeatable."
)
@option("--focal", metavar="VARIABLE", help="Whose conditional effects to give.")
@option(
    "--at",
    multiple=True,
    metavar="VARIABLE=V1,V2",
    help="Where to give them. One value also holds a variable of a higher-order term. Repeatable.",
)
@option("--max-k", type=int, help="The cap on doubling k. [default: 80]")
@option(
    "--simulations", type=int, help="Replicates of the simulated null; 0 skips it. [default: 999]"
)
@option("--seed", type=int, help="The simulation's seed. [default: 1]")
@option(
    "--checks",
    multiple=True,
    metavar="NAMES",
    help=f"Run only these, joined by commas, or none: {', '.join(CheckName)}.",
)
@option(
    "--fail-on",
    multiple=True,
    metavar="VERDICTS",
    help=f"The verdicts that exit 1. [default: {','.join(FINDINGS)}]",
)
@option("--figures", metavar="FOLDER", help="Write each figure as PDF and PNG.")
@option("--verbose", is_flag=True, help="Print every test and check.")
@option("--exit-zero", is_flag=True, help="Exit 0 despite findings, but not despite errors.")
def check(
    data: str | None,
    formula: str | None,
    config: str | None,
    fail_on: Sequence[str],
    exit_zero: bool,
    figures: str | None,
    verbose: bool,
    **arguments: Any,
) -> int:
    """Audit the interactions of a model, or of every model in interaudit.toml.

    DATA is a CSV, TSV, Excel, SPSS, Stata, SAS, R, parquet or Feather file, compressed or not,
    or - for standard input.

    Exit codes: 0 passed, 1 a finding, 2 bad input, 3 could not audit.
    """
    with quick_imports():
        from interaudit.cli.config import Job, load_jobs

    options, destinations = _sorted_out(arguments)
    if (data is None) != (formula is None) or (data is not None and config is not None):
        raise click.UsageError(
            'Give a data file with --formula "y ~ x * z", or neither to use interaudit.toml or '
            "--config."
        )
    settings = Path(config or "interaudit.toml")
    jobs = (
        load_jobs(settings)
        if data is None or formula is None
        else [Job(None, Path(data), formula, {})]
    )
    verdicts = names_among("verdict", fail_on, Verdict) if fail_on else None
    jobs = [
        replace(
            job,
            options={**job.options, **options},
            fail_on=job.fail_on if verdicts is None else verdicts,
        )
        for job in jobs
    ]

    with quick_imports():
        from interaudit.cli.commands import run_check

    inputs = [settings, *(job.data for job in jobs)]
    code = run_check(jobs, destinations, inputs, figures, verbose)
    return PASSED if exit_zero and code == FINDING else code


@cli.command()
@click.argument("data")
@option("--formula", required=True, help=FORMULA_HELP)
@option("--variable", required=True, metavar="COLUMN", help="The numeric predictor to describe.")
@option("--by", metavar="COLUMN", help="Also fit one curve for each level, such as each person.")
@model_options
def shape(data: str, formula: str, variable: str, by: str | None, **arguments: Any) -> int:
    """Describe a main effect's curve, and suggest a formula for it."""
    with quick_imports():
        from interaudit.cli.commands import run_shape

    return run_shape(data, formula, variable, by, *_sorted_out(arguments))


@cli.command()
@click.argument("pool")
@option("--formula", required=True, help='The predictors, such as "~ x * z".')
@option(
    "--effect",
    type=float,
    required=True,
    metavar="B",
    help="The term's coefficient. It must have only one.",
)
@option("--noise", type=float, metavar="SD", help="The residual standard deviation.")
@option(
    "--baseline", type=float, help="The mean of a binomial or Poisson response. [default: 0.5, 1]"
)
@option(
    "--variance", multiple=True, metavar="GROUP=V", help="A random effect's variance. Repeatable."
)
@option("--term", "terms", multiple=True, metavar="TERM", help="The interaction to plan for.")
@option(
    "--choose", type=int, metavar="N", help="Pick the N rows that separate it from curves best."
)
@option("--out", metavar="PATH", help="Write the chosen rows as CSV.")
@option("--seed", type=int, help="The simulation's seed. [default: 1]")
@pool_options
def plan(pool: str, formula: str, out: str | None, **arguments: Any) -> int:
    """Give the adjusted test's power and the size needed, from predictors alone."""
    if out is not None and arguments["choose"] is None:
        raise click.UsageError("--out writes the chosen rows. Add --choose N.")
    with quick_imports():
        from interaudit.cli.commands import run_plan

    return run_plan(pool, formula, out, *_sorted_out(arguments))


@cli.command()
@click.argument("name", required=False)
def example(name: str | None) -> int:
    """List the bundled data, or write one set and print its command."""
    if name is None:
        for key, entry in examples.EXAMPLES.items():
            click.echo(f"{key:<10} {entry.verdict:<10} {entry.description}")
        return 0
    path, entry = examples.write_example(name, Path())
    click.echo(f"Wrote {path}. {entry.credit} Audit it with:", err=True)
    click.echo(
        " ".join(map(shell_word, ["interaudit", "check", str(path), "--formula", entry.formula]))
    )
    return 0


@cli.command()
@click.argument("folder", required=False, metavar="")
def r(folder: str | None) -> int:
    """Print the R code that audits a fitted model.

    In R, run source(pipe("interaudit r")) and then interaudit(fit).
    """
    if folder is None:
        click.echo(
            files("interaudit").joinpath("interaudit.R").read_text(encoding="utf-8"), nl=False
        )
        return 0
    with quick_imports():
        from interaudit.cli.for_r import answer

    return answer(Path(folder))


def run(arguments: Sequence[str]) -> int:
    """The exit code. Left to itself, click exits 1 on a crash, which would read as a finding."""
    try:
        with cli.make_context("interaudit", list(arguments)) as context:
            return int(cli.invoke(context))
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        click.echo(visible_lines(shown.getvalue()), err=True, nl=False)
        return BAD_INPUT
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    except BrokenPipeError:
        _give_up_output()
        return NOT_AUDITED
    except Exception as error:
        bad_input = isinstance(error, InputError) or is_disk_full(error)
        if os.environ.get("INTERAUDIT_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        click.echo(f"Error: {visible_lines(described(error))}", err=True)
        if is_disk_full(error):
            _give_up_output()
        return BAD_INPUT if bad_input else NOT_AUDITED


def _give_up_output() -> None:
    """Or Python would try again to write it, and complain, on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _plain_signs(error: UnicodeError) -> tuple[str, int]:
    """Stand-ins for what a console cannot show. A question mark would read as Ambiguous."""
    assert isinstance(error, UnicodeEncodeError)
    signs = error.object[error.start : error.end]
    return "".join(PLAIN_SIGNS.get(sign, ascii(sign)[1:-1]) for sign in signs), error.end


def main() -> None:
    codecs.register_error("interaudit", _plain_signs)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="interaudit")  # type: ignore[union-attr]
    # An audit makes little garbage. Sweeping for it often, or on exit, is time lost.
    gc.set_threshold(100_000)
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
