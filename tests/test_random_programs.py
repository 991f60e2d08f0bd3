import pytest

import numfuse
from random_programs import check_program


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_random_programs_match_numpy(first):
    for seed in range(first, first + 100):
        check_program(seed, numfuse)
