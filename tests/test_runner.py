"""`python -m numfuse` and `numfuse.install`."""

import os
import subprocess
import sys
import textwrap

import pytest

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
