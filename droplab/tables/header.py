"""Find, in the top rows of a file, the names of the columns and where the data starts."""

import re
from itertools import dropwhile, pairwise
from statistics import median
from typing import NamedTuple

from droplab.tables.cells import MISSING, count_numbers, gap_words, is_number, is_word
from droplab.tables.lines import Row, note_left_out
from droplab.tables.messages import OTHER_FORMATS
from droplab.tables.record import Record
from droplab.tables.runs import (
    first_table,
    has_room_for_names,
    numbers_are_names,
    sample_of_numbers,
)

#: The user's option: the header's line, False for none, True to find the one that there must be,
#: or None to guess.
HeaderOption = bool | int | None

MOST_NUMBERS_ABOVE = 20  # in titles and settings; more than that are a table of their own
FRACTION = re.compile(r"\d[.,]\d")


class Layout(NamedTuple):
    header: Row  # its line is 0 if the file has none
    start: int  # the line of the first observation
    numeric: dict[int, list[str]]  # by position, some cells of each column of numbers


def is_line(header: HeaderOption) -> bool:
    return type(header) is int  # True is an instance of int too


class _Top:
    """The top rows of a file, around their first run of rows with numbers, which is the body."""

    def __init__(self, rows: list[Row], body: list[Row], record: Record) -> None:
        self.gaps = gap_words(record) | set(MISSING)
        self.rows = rows
        self.body = body
        self.width = len(body[0].cells)
        samples = {j: sample_of_numbers(body, j) for j in range(self.width)}
        self.numeric = {j: cells for j, cells in samples.items() if cells}
        above = [row for row in rows if row.line < body[0].line]
        self.comments = [row for row in above if row.is_comment]
        #: The names, with any names of groups or units that adjoin them.
        self.headings = _last_block([row for row in above if self._is_heading(row)])
        #: The body, past any settings at its start, which fill few cells.
        usual = median(len(row.filled) for row in body)
        self.data = list(dropwhile(lambda row: 2 * len(row.filled) <= usual, body))

    def in_number_columns(self, row: Row) -> list[str]:
        """What a row holds in the columns of numbers, gaps apart."""
        cells = row.cells
        if len(cells) == self.width - 1:  # a header from R, with no name for the row labels
            cells = ["", *cells]
        return [cells[j] for j in self.numeric if j < len(cells) and cells[j] not in self.gaps]

    def variety(self, row: Row | None) -> int:
        """How many columns of numbers a row could give a name of their own."""
        return 0 if row is None else len(set(self.in_number_columns(row)))

    def _is_heading(self, row: Row) -> bool:
        if row.is_comment or not has_room_for_names(row, self.width):
            return False
        cells = self.in_number_columns(row)
        return bool(cells) and not any(map(is_number, cells))


def _last_block(rows: list[Row]) -> list[Row]:
    """The last of these rows, with those that stand on the lines directly above it."""
    block = rows[-1:]
    for row in reversed(rows[:-1]):
        if row.line != block[0].line - 1:
            break
        block.insert(0, row)
    return block


def find_layout(rows: list[Row], header: HeaderOption, record: Record) -> Layout:
    """The header is the row of words above the numbers. Given its line, `rows` start there."""
    top = _Top(rows, _body(rows, header, record), record)
    names = _row_of_names(top, header, record)
    if names is None:
        names = Row(0, [f"column {j + 1}" for j in range(top.width)])
        start = _start_without_names(top)
        if header is None:
            record.notes.append(
                "Found no header, so the columns are named 'column 1', 'column 2' and so on. "
                f"If line {start} is one, pass header=True."
            )
    else:
        start = _start_below(names, top)
    _leave_out_rows_above(start, names, top, record)
    observations = [row for row in top.body if row.line >= start]
    return Layout(_with_a_name_for_each_field(names, observations), start, top.numeric)


def _body(rows: list[Row], header: HeaderOption, record: Record) -> list[Row]:
    candidates = rows
    if is_line(header):
        if rows and rows[0].line != header:
            raise ValueError(
                f"Line {header} holds no names. For the next, pass header={rows[0].line}."
            )
        candidates = rows[1:]
    body = first_table(candidates).rows
    if not body or len(rows) == 1:
        raise ValueError(_why_no_table(rows, header) + record.causes())
    return body


def _why_no_table(rows: list[Row], header: HeaderOption) -> str:
    if is_line(header):
        return f"The file has no rows of numbers below line {header}."
    if not rows:
        return "The file is empty: it has no rows."
    if len(rows) == 1:
        return f"The file has only a header, on {rows[0]}, and no rows. {OTHER_FORMATS}"
    return (
        f"The table holds only text: there are no rows of numbers in its first {len(rows)} lines. "
        "If it starts further down, pass its line as header; if it has an unusual separator, "
        f"pass sep. {OTHER_FORMATS}"
    )


def _row_of_names(top: _Top, header: HeaderOption, record: Record) -> Row | None:
    """The first of these rules that applies decides."""
    if is_line(header):
        return top.rows[0]
    if header is False:
        return None
    heading = _most_varied_heading(top)
    first = top.data[0]
    # Only some of the names are numbers, as in "mean, 2020, 2021". A heading above them with
    # fewer distinct words names groups of columns.
    has_words = any(map(is_word, top.in_number_columns(first)))
    if has_words and top.variety(heading) < top.variety(first):
        return _numbers_as_names(first, record)
    if heading is None:
        commented = _names_in_last_comment(top)
        if commented is not None:
            return commented
        if header is True:
            return first
    # All the names are numbers, such as years or wavelengths. That is less likely, so a heading
    # above them must name groups of two columns or more, as "sales, sales" does over "2020, 2021".
    if 2 * top.variety(heading) <= top.variety(first) and _starts_with_numbers_as_names(top):
        return _numbers_as_names(first, record)
    return heading


def _numbers_as_names(row: Row, record: Record) -> Row:
    record.asides.append(
        f"Took the numbers on line {row.line} for the header. If they are data, pass header=False."
    )
    return row


def _most_varied_heading(top: _Top) -> Row | None:
    """Groups and units repeat, and names do not. A row wider than the table is a last resort."""
    fitting = [row for row in top.headings if len(row.cells) <= top.width]
    return max(fitting or top.headings, key=lambda row: len(set(row.filled)), default=None)


def _names_in_last_comment(top: _Top) -> Row | None:
    """As numpy.savetxt writes them, if there is one for each column."""
    if not top.comments:
        return None
    comment = top.comments[-1]
    if len(comment.cells) != top.width or not all(comment.cells):
        return None
    return Row(comment.line, [comment.cells[0].lstrip("# "), *comment.cells[1:]])


def _starts_with_numbers_as_names(top: _Top) -> bool:
    first, *others = map(top.in_number_columns, top.data)
    return numbers_are_names(first, others)


def _start_without_names(top: _Top) -> int:
    for row in top.rows:
        fits = len(row.cells) == top.width and row not in top.comments
        if fits and any(map(is_number, top.in_number_columns(row))):
            return row.line
    return top.data[0].line


def _start_below(names: Row, top: _Top) -> int:
    passed_over = list(top.comments)
    if len(top.numeric) > 1:  # with only one, a row of units looks like data with a faulty cell
        passed_over += top.headings
    for row in top.rows:
        if row.line > names.line and row not in passed_over:
            return row.line
    return top.rows[-1].line


def _leave_out_rows_above(start: int, names: Row, top: _Top, record: Record) -> None:
    """With a note; but refuse them if they hold enough numbers to be a table."""
    skipped = [row for row in top.rows if row.line < start and row.line != names.line]
    # Up here even "#1, 2, 3" is a remark, since nothing that is skipped is fitted.
    counts = [count_numbers(row.cells) for row in skipped if not row.cells[0].startswith("#")]
    # A setting has one number. A row of data has several, in half the columns of numbers or more.
    like_data = [count for count in counts if count > 1 and 2 * count >= len(top.numeric)]
    if len(like_data) > 1 or sum(counts) > MOST_NUMBERS_ABOVE:
        message = (
            f"The file holds two tables, one of them above line {start}. Save each in a file of "
            "its own."
        )
        if names.line:
            message += f" To read the second alone, pass header={names.line}."
        raise ValueError(message)
    remedy = "If the names are on another line, pass its number as header."
    note_left_out(skipped, f"above the data. {remedy}", record)


def _with_a_name_for_each_field(names: Row, data: list[Row]) -> Row:
    """Mend a header that has one field too many or too few. Any other misfit is refused later."""
    columns = list(zip(*(row.cells for row in data), strict=True))
    if len(names.cells) == len(columns) + 1 and names.cells[0].endswith(":"):  # "Data: x y"
        return Row(names.line, names.cells[1:])
    if len(names.cells) != len(columns) - 1 or not any(columns[-1]):
        return names
    ends_in_remarks = _could_be_remarks(columns[-1])
    if not _could_be_row_labels(columns[0]):
        return Row(names.line, [*names.cells, ""]) if ends_in_remarks else names
    if ends_in_remarks or _could_hide_decimal_commas(columns):
        first_long = next(row for row in data if row.cells[-1])
        raise ValueError(
            f"The row on {first_long} has one field more than the header, which is ambiguous: the "
            "first may be a row label, the last a remark, or a number may have a decimal comma. "
            "Give every column a name."
        )
    return Row(names.line, ["", *names.cells])


def _could_be_row_labels(column: tuple[str, ...]) -> bool:
    distinct = len(set(column)) == len(column)
    return distinct and all(cell.isdecimal() or not is_number(cell) for cell in column)


def _could_be_remarks(column: tuple[str, ...]) -> bool:
    return "" in column and 2 * count_numbers(column) <= len(column)


def _could_hide_decimal_commas(columns: list[tuple[str, ...]]) -> bool:
    """Whether two neighbours could be the halves of 1,5, in a table that shows no fraction."""
    if any(FRACTION.search(cell) for column in columns for cell in column):
        return False
    whole = [all(cell.lstrip("-").isdecimal() for cell in column) for column in columns]
    return any(left and right for left, right in pairwise(whole))
