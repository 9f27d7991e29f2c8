"""From a table, as people save it, to a design and a response."""

# The way of a file, by module. docs/tables.md says what a user gets.
#
#   files, workbooks    bytes become text
#   top, runs, header   the first lines give the separator, the names and the columns of numbers
#   delimited, rows     every line is split, and remarks or a second table are told from the data
#   numeric, totals     cells become numbers, and rows that summarise others go
#   columns, selection  each column becomes a feature, or is left out or refused
#   design              the features become an array, and new rows are recoded alike
#
# `frames.read` runs the first four steps, and a DataFrame joins at the fourth. `Problem.from_table`
# runs the last two. One `record.Record` collects the options and the findings of them all.

from droplab.tables.frames import notes, read
from droplab.tables.selection import left_out, numeric_columns
from droplab.tables.workbooks import sheets

__all__ = ["left_out", "notes", "numeric_columns", "read", "sheets"]
