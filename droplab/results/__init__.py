"""The public functions: check the arguments, compute on plain arrays, attach labels."""

from droplab.results.saving import keep_text_whole

keep_text_whole()
