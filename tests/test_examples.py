import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu
ROOT = Path(__file__).parent.parent


def run(script, *arguments):
    command = [sys.executable, ROOT / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_demo_matches_numpy_and_saves_a_picture(tmp_path):
    picture = tmp_path / "water.png"
    printed = run("examples/shallow_water.py", "--side=200", "--steps=20", f"--picture={picture}")
    assert "largest difference  0\n" in printed
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_race_checks_every_program():
    printed = run("benchmarks/race.py", "--side=40", "--seconds=0", "--peers")
    assert all(path.stem in printed for path in (ROOT / "benchmarks/programs").glob("*.py"))


def test_the_race_refuses_a_wrong_result(tmp_path):
    program = tmp_path / "wrong.py"
    program.write_text("inputs = lambda side: ()\nrun = lambda np: np.ones(2) * len(np.__name__)")
    with pytest.raises(subprocess.CalledProcessError) as caught:
        run("benchmarks/race.py", program, "--seconds=0", "--peers")
    assert "Not equal to tolerance" in caught.value.stderr


def test_the_inversion_recovers_the_model_and_saves_a_picture(tmp_path):
    picture = tmp_path / "model.png"
    printed = run(
        "examples/seismic_inversion.py", "--side=48", "--iterations=25", f"--picture={picture}"
    )
    before, after = map(float, re.search(r"model error +([\d.]+) to ([\d.]+)", printed).groups())
    assert after < 0.6 * before
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_gradient_benchmarks_check_their_results():
    program = ROOT / "benchmarks/gradients/burgers.py"
    assert "burgers" in run("benchmarks/gradients.py", program, "--scale=0.01", "--seconds=0")
    assert "resident" in run(
        "benchmarks/checkpoints.py", "--side=20", "--steps=200", "--memory=50KB"
    )
