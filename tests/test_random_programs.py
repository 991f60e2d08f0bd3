import os

import pytest

import numfuse
from random_functions import check_function
from random_gradients import check_gradients
from random_loops import check_loops
from random_programs import check_program

# Devices take longer to compile for, and share all but the last lowering with the CPU.
STEP = 1 if os.environ.get("NUMFUSE_DEVICE", "cpu") == "cpu" else 3


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_random_programs_match_numpy(first):
    for seed in range(first, first + 100, STEP):
        check_program(seed, numfuse)


@pytest.mark.parametrize("first", range(0, 300, 30))
def test_random_functions_match_python(first):
    for seed in range(first, first + 30, STEP):
        check_function(seed, numfuse)


@pytest.mark.parametrize("first", range(0, 150, 30))
def test_random_loops_do_not_change_by_being_lifted(first):
    for seed in range(first, first + 30, STEP):
        check_loops(seed, numfuse)


@pytest.mark.parametrize("first", range(0, 60, 15))
def test_random_gradients(first):
    for seed in range(first, first + 15, STEP):
        check_gradients(seed, numfuse)
