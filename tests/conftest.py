from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def real_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real trip files in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def operator_files(real_data, tmp_path_factory):
    """A folder with the real March 2024 and June 2017 rides in the operator's layout."""
    import subprocess
    import sys

    from filelock import FileLock

    # The parent is common to all test workers and runs, so the files are written once.
    folder = tmp_path_factory.getbasetemp().parent / "operator-files"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "done").exists():
            subprocess.run([sys.executable, SHARED / "tools/operator_files.py", folder], check=True)
            (folder / "done").touch()
    return folder
