"""What the explorer says about a table, above the advice."""

from droplab.widgets.explorers.your_data.table_choice import TableChoice
from droplab.widgets.machinery.controls import paragraph

#: A share of the rows. A smaller loss is common in real tables, and gets a plain note.
_ALARMING_LOSS = 0.25


def notes(table: TableChoice) -> str:
    """As HTML: the table's size and what was done to it, under an alert if many rows were lost."""
    told = [_size(table), *table.problem.notes]
    if table.picked is not None and table.left_out:  # of which the problem then knows nothing
        reasons = "; ".join(f"{name!r}: {why}" for name, why in table.left_out.items())
        told.append(f"Left out {reasons}.")
    return paragraph(_lost_rows(table), "alert") + paragraph("\n".join(told), "note")


def _size(table: TableChoice) -> str:
    problem = table.problem
    count = problem.d - 1 if problem.has_bias else problem.d
    explain = "1 feature explain" if count == 1 else f"{count:,} features explain"
    return f"{table.source.name}: {problem.n:,} rows and {explain} {problem.target!r}."


def _lost_rows(table: TableChoice) -> str:
    problem = table.problem
    rows = len(table.frame)
    if rows - problem.n < _ALARMING_LOSS * rows:
        return ""
    return (
        f"⚠ This advice rests on only {problem.n:,} of the {rows:,} rows, as the others have "
        f"missing values. {_way_to_more_rows(table)}"
    )


def _way_to_more_rows(table: TableChoice) -> str:
    """The emptiest column may win back nothing, since its rows can have other gaps too."""
    record = table.problem.recoding
    assert record is not None  # the problem was made from a table
    best = max(record.sole_gaps, key=lambda name: record.sole_gaps[name])
    won_back = record.sole_gaps[best]
    if won_back == 0:
        return (
            "Each of those has gaps in several columns, so to win rows back, "
            "untick several of the columns that are counted below."
        )
    can_be_unticked = best in table.features and len(table.features) > 1
    remedy = "untick it" if can_be_unticked else "choose another in its place"
    return f"Doing without the column {best!r} wins back the most, {won_back:,}: {remedy}."
