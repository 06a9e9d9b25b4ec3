"""What the functions of the Python interface share."""

import os
import sys
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from interaudit.errors import InputError
from interaudit.formula.functions import column_names
from interaudit.inputs.options import Options
from interaudit.inputs.spec import ModelSpec
from interaudit.model.study import Study
from interaudit.report.writing import PathLike, check_destinations, write_whole
from interaudit.results import Run
from interaudit.version import __version__


def require_formula(formula: object) -> str:
    if not isinstance(formula, str):
        raise InputError('A formula is needed, as text such as "y ~ x * z".')
    return formula


def inputs_of(data: object) -> tuple[str, ...]:
    return (
        (os.path.abspath(os.path.expanduser(data)),) if isinstance(data, str | os.PathLike) else ()
    )


def saved(kind: str, text: str, path: PathLike | None, inputs: Sequence[str]) -> str:
    if path is not None:
        check_destinations({kind: path}, inputs)
        write_whole(path, text)
    return text


def run_record(spec: ModelSpec, study: Study, options: Options) -> Run:
    table = spec.table
    versions = {
        "interaudit": __version__,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "pandas": pd.__version__,
    }
    return Run(
        table.source.name,
        table.fingerprint(
            [*study.sample.columns, *(column_names(spec.subset) if spec.subset else ())]
        ),
        options.audit.alpha,
        options.audit.seed,
        options.changed(),
        versions,
    )
