import pytest


@pytest.fixture(params=["shared", "per_row", "simplified"])
def scheme(request):
    return request.param


@pytest.fixture(params=["numpy", "numba"])
def engine(request):
    pytest.importorskip(request.param)
    return request.param
