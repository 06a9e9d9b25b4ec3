"""The other end of `interaudit.R`: audit the fit that it left in a folder, and answer there."""

from pathlib import Path

from interaudit import api
from interaudit.api.audits import audited, document_of
from interaudit.cli.commands import write_reports
from interaudit.errors import PASSED
from interaudit.inputs.from_r import RFit
from interaudit.report.writing import captions_in, check_destinations, write_whole
from interaudit.results import Verdict


def answer(folder: Path) -> int:
    fit = RFit.read(folder)
    reports = fit.mapping("reports")
    figures = reports.pop("figures", None)
    check_destinations(reports | captions_in(figures), [])
    result = audited(fit, None, fit.mapping("given"), None, "r")
    writers = {"json": result.to_json, "markdown": result.to_markdown, "html": result.to_html}
    write_reports(writers, reports)
    if figures:
        result.save_figures(figures)
    shown = {
        "summary": result.summary(verbose=fit.description["verbose"]),
        "table": result.to_frame().to_json(orient="records", double_precision=15),
        "markdown": result.to_markdown(),
        "html": result._repr_html_() if fit.description["knitting"] else None,
        "verdicts": list(Verdict),
    }
    write_whole(
        folder / "answer.json",
        api.as_json({"result": document_of(result, result.run), "shown": shown}),
    )
    return PASSED
