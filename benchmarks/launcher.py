"""Times whole scripts under `python` and `python -m numfuse`, and compares what they print.

python benchmarks/launcher.py [SCRIPT ...]
"""

import os
import pathlib
import subprocess
import sys
import tempfile
import time

REPEATS = 9


def run(script, cache, *options):
    environment = {**os.environ, "NUMFUSE_CACHE_DIR": cache}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *options, script], env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - start, done.stdout.split()


def main():
    scripts = sys.argv[1:] or sorted((pathlib.Path(__file__).parent / "scripts").glob("*.py"))
    print(f"{'script':24}{'NumPy':>9}{'warm':>9}{'ratio':>7}{'cold':>9}{'extra':>9}  output")
    for script in scripts:
        with tempfile.TemporaryDirectory() as cache:
            _, expected = run(script, cache)
            cold, printed = run(script, cache, "-m", "numfuse")
            pairs = [
                (run(script, cache)[0], run(script, cache, "-m", "numfuse")[0])
                for _ in range(REPEATS)
            ]
        plain, warm = map(min, zip(*pairs, strict=True))
        print(
            f"{pathlib.Path(script).stem:24}{plain:8.3f}s{warm:8.3f}s{warm / plain:7.2f}"
            f"{cold:8.3f}s{cold - plain:8.3f}s  {'same' if printed == expected else 'DIFFERS'}"
        )


if __name__ == "__main__":
    main()
