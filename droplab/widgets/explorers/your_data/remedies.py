"""droplab's messages are written for code. This says how to follow them in the explorer."""

import re

_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z])")
#: Words of a message, and what to do about them here. An option that has a control of its own
#: name, such as `header`, needs no entry.
_ON_SCREEN = {
    "pass p=1": "type 1 in the box named p",  # which is not the slider "compare with p"
    'sampling="epochs"': "choose a “step budget”, and set “short last batch” to “kept”",
    "drop_last=True": "set “short last batch” to “dropped”",
    "standardize=True": "set “columns” to “standardised”",
    "Centre the features": "centre the features by setting “bias” to “none: centre the data”",
    "steps=1000": "choose a “step budget”",
    "not for a DataFrame": "leave those empty until you upload a file",
    "with pandas": "run widgets.your_data(dl.Problem.from_table(frame, target)) in a new cell",
}


def with_controls(message: str) -> str:
    """The message, with each remedy followed by a sentence that names its controls."""
    sentences = []
    for sentence in _BETWEEN_SENTENCES.split(message):
        sentences.append(sentence)
        actions = [action for words, action in _ON_SCREEN.items() if words in sentence]
        if actions:
            sentences.append(f"In this explorer, {'; '.join(actions)}.")
    return " ".join(sentences)
