import pytest

import numfuse
from random_functions import check_function
from random_programs import check_program


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_random_programs_match_numpy(first):
    for seed in range(first, first + 100):
        check_program(seed, numfuse)


@pytest.mark.parametrize("first", range(0, 300, 30))
def test_random_functions_match_python(first):
    for seed in range(first, first + 30):
        check_function(seed, numfuse)
