import pytest

import numfuse
from random_functions import check_function
from random_gradients import check_gradients
from random_loops import check_loops
from random_programs import check_program


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_random_programs_match_numpy(first):
    for seed in range(first, first + 100):
        check_program(seed, numfuse)


@pytest.mark.parametrize("first", range(0, 300, 30))
def test_random_functions_match_python(first):
    for seed in range(first, first + 30):
        check_function(seed, numfuse)


@pytest.mark.parametrize("first", range(0, 150, 30))
def test_random_loops_do_not_change_by_being_lifted(first):
    for seed in range(first, first + 30):
        check_loops(seed, numfuse)


@pytest.mark.parametrize("first", range(0, 60, 15))
def test_random_gradients(first):
    for seed in range(first, first + 15):
        check_gradients(seed, numfuse)
