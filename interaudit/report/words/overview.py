"""The opening of a report on several models."""

from collections.abc import Iterator

from interaudit.report.entry import Batch, Row
from interaudit.text import report as words
from interaudit.text import tables
from interaudit.text.phrases import counted, listing, p_number
from interaudit.text.tables import Grid

MOST_NAMED = 20


def headline(batch: Batch) -> str:
    audited = sum(entry.error is None for entry in batch.entries)
    text = f"In {counted(audited, 'model')}, {words.headline(row.item for row in batch.rows)}."
    failed = len(batch.entries) - audited
    lacking = f" {counted(failed, 'model')} could not be audited." if failed else ""
    return (text if audited else "No interaction was audited.") + lacking


def deciding_estimate(row: Row) -> str:
    where, test = tables.audited_tests(row.item)[0]
    return f"{tables.estimate_text(test)} {where}".strip()


def terms_table(batch: Batch) -> Grid | None:
    rows: list[tuple[str, ...]] = [
        (
            str(row.entry.name),
            row.item.term,
            words.short_title(row.item) + ", acknowledged" * bool(row.item.acknowledged),
            p_number(row.item.given.p_value),
            deciding_estimate(row),
            p_number(row.item.decisive.p_value),
            p_number(row.holm_p_value),
        )
        for row in batch.findings_first
    ]
    header = ("Model", "Term", "Verdict", "Reported p", "Deciding estimate", "p", "Holm p")
    return Grid(header, rows, (3, 4, 5, 6)) if rows else None


def remarks(batch: Batch) -> Iterator[str]:
    if (tally := batch.tally)["tested"] > 1:
        yield (
            f"For information: the deciding test is significant for {tally['significant']} of "
            f"{tally['tested']} terms, and for {tally['significant_after_holm']} after Holm's "
            "correction across them all. If no term existed, chance alone would make about "
            f"{round(tally['expected_by_chance'], 2):g} significant."
        )
    if names := batch.without_interaction:
        verb = "has" if len(names) == 1 else "have"
        more = len(names) - MOST_NAMED
        shown = names if more <= 1 else [*names[:MOST_NAMED], f"{more:,} more that the JSON names"]
        yield f"{counted(len(names), 'fit')} {verb} no interaction: {listing(shown)}."
