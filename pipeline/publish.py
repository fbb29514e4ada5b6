"""Replace a folder's outputs all at once, and touch nothing else in it.

New files are written to a hidden workspace inside the folder, then renamed into place under a
journal, from which a failure or the next run undoes a half-made swap.
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import ConfigError, TryLater

MANIFEST = "manifest.json"
_WORKSPACE = ".publishing"
_LOCK = ".publishing.lock"
_GUESTS = ("sites", "plan")  # commands that may share a run's folder, each known by its CSV


@contextmanager
def publishing(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder whose files replace the earlier outputs if the block succeeds.

    The caller writes a manifest.json there, with "format_version" and, under "files", the
    relative names of the others. No file among `inputs` is overwritten or removed.
    """
    folder = folder.resolve()
    with _made(folder), exclusive(folder / _LOCK):
        _recover(folder)
        staging = folder / _WORKSPACE / "new"
        staging.mkdir(parents=True)
        try:
            yield staging
            _swap(folder, staging, inputs)
        finally:
            _recover(folder)


def tidy(folder: Path) -> None:
    """Clear up after a run that was killed while publishing here, if one was."""
    if (folder / _LOCK).exists():
        with exclusive(folder / _LOCK):
            _recover(folder.resolve())


@contextmanager
def exclusive(lock_file: Path) -> Iterator[None]:
    """Hold a lock that dies with its process, and leave no file behind.

    This needs filelock 3.29.5: earlier ones remove the file again, by then another run's.
    """
    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise TryLater(
            f"Another run is writing to {lock_file.parent}. Try again when it has finished."
        ) from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release instead
                lock_file.unlink()


def write_whole(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Replace one file in one step. Several runs may do so at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def published_files(folder: Path, name: str = MANIFEST) -> list[str]:
    """What the folder's manifest lists, itself first; nothing if it is not one of ours."""
    try:
        manifest = json.loads((folder / name).read_bytes())
    except (OSError, ValueError):
        return []
    match manifest:
        case {"format_version": _, "files": [*names]}:
            return _inside(folder, [name, *names])
    return []


def _inside(folder: Path, names: list[object]) -> list[str]:
    """The names that stay within the folder, through no link and no `..`."""
    paths = {name: folder.resolve() / name for name in names if isinstance(name, str)}
    return [
        name
        for name, path in paths.items()
        if not Path(name).anchor and "\0" not in name and not name.startswith(".")
        if path.parent.resolve() == path.parent and ".." not in path.parts
    ]


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Make the folder, and take it away again if nothing came of it."""
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise ConfigError(
            f"Cannot make the output folder {folder}: {error.strerror}. Set --out to another."
        ) from None
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _swap(folder: Path, staging: Path, inputs: Iterable[Path]) -> None:
    old, new = _old_and_new(folder, staging)
    read = {_identity(path) for path in inputs} - {None}
    if clashes := [name for name in new if _identity(folder / name) in read]:
        raise ConfigError(
            f"{folder / clashes[0]} is an input, and this run would overwrite it. "
            "Move it out of the output folder, or set --out to another."
        )
    old = [
        name for name in old if (folder / name).is_file() and _identity(folder / name) not in read
    ]
    _refuse_to_overwrite(folder, [name for name in new if name not in old])
    journal = folder / _WORKSPACE / "journal.json"
    journal.write_text(json.dumps([old, new]))
    for path in [journal, *(staging / name for name in new)]:
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    for source, target in _moves(folder, old, new):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
    journal.unlink()


def _old_and_new(folder: Path, staging: Path) -> tuple[list[str], list[str]]:
    """What leaves and what arrives. A command replaces only its own earlier files.

    Where commands share a folder, manifest.json is the run's, or else the first comer's, and the
    others' are sites.manifest.json and plan.manifest.json.
    """
    held, new = published_files(folder), published_files(staging)
    if not new:
        raise ValueError(f'{MANIFEST} must be written, with "format_version" and "files"')
    theirs, ours = _shared_manifest(held), _shared_manifest(new)
    if not held or theirs == ours:
        return list(dict.fromkeys([*held, *published_files(folder, ours)])), new
    if ours == MANIFEST:
        shutil.copyfile(folder / MANIFEST, staging / theirs)
        return [MANIFEST], [*new, theirs]
    (staging / MANIFEST).rename(staging / ours)
    return published_files(folder, ours), [ours, *new[1:]]


def _shared_manifest(names: list[str]) -> str:
    return next((f"{guest}.{MANIFEST}" for guest in _GUESTS if f"{guest}.csv" in names), MANIFEST)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file: through a link, or in another letter case."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _refuse_to_overwrite(folder: Path, names: list[str]) -> None:
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise ConfigError(
            f"{folder} holds {', '.join(taken)}, which no earlier run lists as its own and this "
            "run would overwrite. Move that away, or set --out to another folder."
        )


def _moves(folder: Path, old: list[str], new: list[str]) -> list[tuple[Path, Path]]:
    """All the old out before any new in. The manifest leaves first and arrives last."""
    workspace = folder / _WORKSPACE
    return [
        *((folder / name, workspace / "old" / name) for name in old),
        *((workspace / "new" / name, folder / name) for name in reversed(new)),
    ]


def _recover(folder: Path) -> None:
    """Undo an unfinished swap, if any, and clear up."""
    journal = folder / _WORKSPACE / "journal.json"
    with suppress(FileNotFoundError, ValueError):  # no whole journal, so nothing was moved
        old, new = (_inside(folder, names) for names in json.loads(journal.read_bytes()))
        for source, target in reversed(_moves(folder, old, new)):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
    journal.unlink(missing_ok=True)
    shutil.rmtree(folder / _WORKSPACE, ignore_errors=True)
