"""droplab's messages are written for code. This says how to follow them in the explorer."""

#: Words of a message, and what to do about them here. An option that has a control of its own
#: name, such as `header` or `p`, needs no entry.
_ON_SCREEN = {
    "call advise with p=1": "type 1 in the box named p",
    'sampling="epochs"': "choose a “step budget”, and set “short last batch” to “kept”",
    "drop_last=True": "set “short last batch” to “dropped”",
    "standardize=True": "set “columns” to “standardised”",
    "budget of steps.": "a budget is the menu “step budget”",
    "read it with pandas": (
        "for a DataFrame, run widgets.your_data(dl.Problem.from_table(frame, target)) in a new cell"
    ),
}


def with_controls(message: str) -> str:
    """The message, and a last sentence that names the controls for any remedy in it."""
    actions = [action for words, action in _ON_SCREEN.items() if words in message]
    if not actions:
        return message
    return f"{message} In this explorer, {'; '.join(actions)}."
