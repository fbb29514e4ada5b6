"""The package works away from the checkout. Dependencies come from the tests' own environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_then_run(tmp_path, origin):
    pip = sys.executable, "-m", "pip"
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    if origin == "wheel":
        call(*pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif shutil.which("git") and (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    call(*pip, "install", *offline, "--target", tmp_path / "site", package)
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = call(sys.executable, "-c", "import pipeline; print(pipeline.__file__)", **away)
    assert where.startswith(str(tmp_path))
    call(sys.executable, "-m", "pipeline", "init", **away)
    call(sys.executable, "-m", "pipeline", "run", "configs/june30.yaml", **away)
    assert (tmp_path / "outputs/june30/mean.png").is_file()
