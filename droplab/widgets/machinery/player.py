"""The buttons that play a slider."""

import ipywidgets as w
from traitlets import Bunch


def player(slider: w.SelectionSlider) -> w.Play:
    """Play, pause and rewind. Setting its `playing` to False stops it at once.

    The browser only counts time, and the kernel moves the slider by the count. So a slow kernel
    skips frames, and a tick that arrives after a stop moves nothing.
    """
    # The count starts at 1, since the stop button is known only by its setting the count to 0.
    clock = w.Play(1, max=10**9, interval=100, show_repeat=False, tooltip="Play the steps")
    clock.layout.width = "90px"

    def rewind() -> None:
        clock.playing = False
        clock.value = 1
        slider.index = 0

    def advance(stops: int) -> None:
        last = len(slider.options) - 1
        if slider.index == last:  # play was pressed at the end
            slider.index = 0
        else:
            slider.index = min(slider.index + stops, last)
        if slider.index == last:
            clock.playing = False

    def tick(change: Bunch) -> None:
        if change.new == 0:
            rewind()
        elif clock.playing:
            advance(max(change.new - change.old, 1))

    clock.observe(tick, "value")
    return clock
