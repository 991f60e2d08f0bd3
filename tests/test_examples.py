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


def test_the_table_checks_every_program():
    folders = [ROOT / "benchmarks" / name for name in ("programs", "fields")]
    options = ["--sizes=2000", "--seconds=0", "--ways", "lazy", "jit", "--peers=NumPy"]
    printed = run("benchmarks/table.py", *folders, *options)
    assert all(printed.count(f"{path.stem} ") == 2 for one in folders for path in one.glob("*.py"))


def test_the_table_refuses_a_wrong_result(tmp_path):
    program = tmp_path / "wrong.py"
    program.write_text("inputs = lambda size: ()\nrun = lambda np: np.ones(2) * len(np.__name__)")
    with pytest.raises(subprocess.CalledProcessError) as caught:
        run("benchmarks/table.py", program, "--sizes=2", "--ways=lazy", "--peers=NumPy")
    assert "the results differ" in caught.value.stdout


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
