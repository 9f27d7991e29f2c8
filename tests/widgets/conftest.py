import pytest
from ipywidgets import Widget


@pytest.fixture(autouse=True)
def close_widgets():
    """ipywidgets keeps every widget, and so every explorer's canvas, until it is closed."""
    yield
    Widget.close_all()
