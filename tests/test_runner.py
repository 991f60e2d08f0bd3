"""`python -m numfuse` and `numfuse.install`."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.cpu
REPORTS = "import numpy as np\nKIND = np.__name__\n"


@pytest.fixture
def project(tmp_path):
    """A folder with a module, a package and a virtual environment. Gives a way to run Python."""
    installed = tmp_path / "work/.venv/lib/site-packages"
    for name in ("work/own.py", "work/model/__init__.py", installed / "library.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(REPORTS)

    def run(*arguments, script="", name="script.py", cwd="work"):
        (tmp_path / "work" / name).write_text(textwrap.dedent(script))
        path = os.pathsep.join(filter(None, [str(installed), os.environ.get("PYTHONPATH")]))
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path / cwd,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


WHO_GETS_WHAT = """
    import numpy, own, model, library
    print(numpy.__name__, own.KIND, model.KIND, library.KIND, (numpy.ones(9) * 2).sum())
"""


def test_only_the_users_code_gets_numfuse(project):
    done = project("-m", "numfuse", "work/script.py", script=WHO_GETS_WHAT, cwd=".")
    assert (done.stdout, done.stderr) == ("numfuse numfuse numfuse numpy 18.0\n", "")


def test_including_a_package(project):
    done = project("-m", "numfuse", "--include", "library", "script.py", script=WHO_GETS_WHAT)
    assert done.stdout == "numfuse numfuse numfuse numfuse 18.0\n"


def test_running_a_module(project):
    done = project("-m", "numfuse", "-m", "model", script=WHO_GETS_WHAT, name="model/__main__.py")
    assert done.stdout == "numfuse numfuse numfuse numpy 18.0\n"


def test_install(project):
    script = "\n    import numfuse; numfuse.install(); numfuse.install('library')" + WHO_GETS_WHAT
    assert project("script.py", script=script).stdout == "numfuse numfuse numfuse numfuse 18.0\n"


def test_every_form_of_import(project):
    script = """
        import pickle
        import numpy.linalg
        import numpy.fft as fft
        import numpy.typing as npt
        import scipy.linalg
        from numpy import *
        from numpy.lib.stride_tricks import sliding_window_view
        from numpy.random import default_rng

        def first(a: npt.NDArray[float64] | npt.ArrayLike):
            return type(a).__module__

        made = numpy.linalg.inv(eye(2)), fft.fft(ones(2)), default_rng(0).random(2)
        print(*map(first, (*made, sliding_window_view(ones(3), 2))))
        print(scipy.linalg.det(pickle.loads(pickle.dumps(2 * eye(2)))))
    """
    done = project("-m", "numfuse", "script.py", script=script)
    assert done.stdout == "numfuse numfuse numfuse numfuse\n4.0\n", done.stderr


def test_arguments_and_exit_status_are_the_scripts(project):
    script = "import sys; print(__name__, sys.argv); sys.exit(3)"
    done = project("-m", "numfuse", "script.py", "--include", "-m", "x", script=script)
    assert (done.returncode, done.stdout) == (3, "__main__ ['script.py', '--include', '-m', 'x']\n")
    assert "nothing was compiled" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name a script"),
        (("missing.py",), "no file 'missing.py'"),
        (("-m", "missing"), "no package or module 'missing'"),
        (("--include", "missing", "script.py"), "no package or module 'missing'"),
    ],
)
def test_bad_command_lines(project, arguments, message):
    done = project("-m", "numfuse", *arguments)
    assert done.returncode == 2
    assert message in done.stderr


REPORTED = """\
    import numpy as np
    a = np.ones(100_000)
    for _ in range(3):
        a = a * 2 + 1
        b = np.unwrap(a)
    view = memoryview(a)
    a += 1
"""


def test_report_by_source_line(project):
    done = project("-m", "numfuse", "--report", "script.py", script=REPORTED)
    rows = {row.split()[6]: row.split() for row in done.stderr.splitlines()[2:]}
    assert (rows["script.py:4"][2], int(rows["script.py:4"][3]) > 0) == ("3", True)
    assert (rows["script.py:5"][4], rows["script.py:5"][-1]) == ("3", "unwrap]")
    assert int(rows["script.py:7"][5]) > 0
    assert rows["total"][4] == "3"


def test_timeline(project, tmp_path):
    project("-m", "numfuse", "--trace", "out.json", "script.py", script=REPORTED + "    1 / 0\n")
    events = json.loads((tmp_path / "work/out.json").read_text())["traceEvents"]
    assert {"kernel", "numpy", "flush"} <= {event["cat"] for event in events}
    assert all(event["ph"] == "X" and event["dur"] >= 0 for event in events)
    assert "unwrap (script.py:5)" in {event["name"] for event in events}


def test_a_timeline_never_overwrites_the_script(project, tmp_path):
    done = project("-m", "numfuse", "--trace", "script.py", "own.py", script="pass")
    assert (done.returncode, (tmp_path / "work/script.py").read_text()) == (2, "pass")


@pytest.mark.parametrize(
    ("statement", "made"),
    [
        ("b = np.log(a - 2)", "a NaN"),
        ("a[1:] /= a[:-1]", "an infinity"),
        ("b = a.sum() / a[0]", "an infinity"),
        ("b = a * (a.sum() * 1e308)", "an infinity"),
        ("b = gaps * 0 + np.sqrt(-a)", "a NaN"),
        ("b = (a * 1e300).astype('f4')", "an infinity"),
        ("b = numfuse.jit(lambda x: x / x)(a)", "a NaN"),
        ("b = np.linalg.inv(np.eye(2) * 1e-320)", "a"),
        ("np.seterr(all='ignore'); b = 1 / a", "an infinity"),
    ],
)
def test_check_finite_names_the_first_line(project, statement, made):
    script = f"""\
        import numpy as np, numfuse
        a, gaps = np.arange(4.0), np.array([1, np.nan, 1, 1]) * 2
        {statement}
        c = a + gaps
    """
    done = project("-m", "numfuse", "--check-finite", "script.py", script=script)
    assert done.returncode == 1
    assert f"script.py, line 3, made {made}" in done.stderr


def test_check_finite_passes_a_clean_script(project):
    script = f"""{REPORTED}
    x = np.linspace(0, 1, 6)
    np.divide(1, x, out=np.zeros(6), where=x > 0), np.sinc(x), np.interp(x, x, x)
    np.isclose(np.array([np.inf]), np.inf), np.put(a=x, ind=[0], v=1)
    np.uint64(2**63) * np.uint64(3), np.asarray(np.ma.masked_array([np.nan])) + 1
    """
    done = project("-m", "numfuse", "--check-finite", "script.py", script=script)
    assert (done.returncode, done.stderr) == (0, "")


def test_odd_paths_stay_text_in_a_timeline(tmp_path):
    script = tmp_path / "a b \\ 'é\" 模型.py"
    script.write_text("import numpy\nprint(numpy.exp(numpy.ones(5000)).sum())")
    command = [sys.executable, "-m", "numfuse", "--report", "--trace", 't "é.json', script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert script.name in done.stderr
    assert json.dumps(script.name)[1:-1] in json.dumps(
        json.loads((tmp_path / command[-2]).read_text())
    )
