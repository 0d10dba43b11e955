import pytest

from tests.faults.drill import SEEDS, Drill


@pytest.fixture(params=SEEDS, ids="seed{}".format)
def seed(request):
    return request.param


@pytest.fixture
def drill(stack, config, hooks, mail, seed):
    return Drill(stack, config, hooks, mail, seed)
