"""Writing results whole or not at all, and never over another program's file.

Everything is written under a unique temporary name that starts with `PARTIAL`, and then renamed.

    exporting(path)                     one file that a user names
    replacing(path)                     one file of our own, such as a record or weights
    creating(path)                      a file or folder that must not exist yet
    replacing_results(folder, names)    several exports of a folder, together
    swapping(folder)                    any files of a folder and its subfolders, together
"""

import filecmp
import glob
import itertools
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctassist.errors import InputError
from ctassist.errors.system import DISK_FULL
from ctassist.standing import Standing, is_ours, standing_of

PARTIAL = ".partial-"
RESULTS = f"{PARTIAL}results-"
# Windows refuses to rename a file while any program has it open, and virus scanners open every new file.
RETRY_WAITS_S = (0.01, 0.05, 0.2, 0.5, 1.0, 1.0) if os.name == "nt" else ()
REPLACED = "replaced"
"""The subfolder for what held someone's work when it was replaced."""


def require_ours(path: Path, is_ours: Callable[[Path], bool] = is_ours) -> None:
    """Refuses a path that holds anything but an earlier export or an empty file."""
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_ours(path))):
        raise InputError("not_ours", path=str(path))


def require_review_kept(path: Path, new: Path) -> None:
    """Refuses to replace a reviewed export with a draft. A results folder has `ResultsFolder.require_replaceable`."""
    if path.is_file() and path.stat().st_size and standing_of(new) < standing_of(path):
        raise InputError("reviewed_export", path=str(path))


def unused_name(folder: Path, stem: str, suffix: str = "") -> Path:
    """Gives a new path in a folder's replaced/, from that folder."""
    names = (Path(REPLACED, f"{stem}-{number}{suffix}") for number in itertools.count(1))
    return next(name for name in names if not (folder / name).exists())


def keep_copy(path: Path, staging: Path | None = None, stem: str = "") -> str:
    """Copies a file to replaced/ in its folder, or in the `staging` for that folder. Returns its name from there."""
    name = unused_name(path.parent, stem or path.stem, path.suffix)
    copy = (staging or path.parent) / name
    with refusing_write_errors(copy):
        copy.parent.mkdir(exist_ok=True)
    with replacing(copy) as partial:
        shutil.copyfile(path, partial)
    return name.as_posix()


def _loses_work(path: Path, new: Path) -> bool:
    is_worked_on = path.is_file() and standing_of(path) > Standing.DRAFT
    return is_worked_on and not (new.is_file() and filecmp.cmp(path, new, shallow=False))


@contextmanager
def exporting(path: Path, is_ours: Callable[[Path], bool] = is_ours) -> Iterator[Path]:
    """Works like `replacing`, but refuses to replace a file that another program wrote, or to undo a review.

    An earlier export that someone had edited or reviewed is kept in replaced/.
    """
    require_ours(path, is_ours)
    with replacing(path) as partial:
        yield partial
        if partial != path:
            require_ours(path, is_ours)
            require_review_kept(path, partial)
            if _loses_work(path, partial):
                keep_copy(path)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yields a temporary path with the same extension, and renames it to `path` if the block succeeds.

    Without `durable`, it does not wait until the disk has the data.
    """
    if _is_staged(path) and not path.exists():
        with _in_place(path, lambda: [path]):
            yield path
        return
    partial = path.with_name(f"{PARTIAL}{_unique()}-{path.name[-40:]}")
    try:
        with refusing_write_errors(path):
            yield partial
            if durable:
                _flush(partial)
            move(partial, path)
    finally:
        remove(partial)


def _is_staged(path: Path) -> bool:
    """Tells whether a path is temporary already. Staging it again would pass Windows' limit on a path's length."""
    return any(part.startswith(PARTIAL) for part in path.parts)


@contextmanager
def _in_place(path: Path, written: Callable[[], list[Path]]) -> Iterator[None]:
    try:
        with refusing_write_errors(path):
            yield
    except BaseException:
        for file in written():
            remove(file)
        raise


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """Yields a temporary path at which to make a file or folder, and renames it to `path` if the block succeeds.

    `path` must be new, or an empty folder. A second run for the same path is refused at once.
    """
    path = path.resolve()
    prefix = f"{PARTIAL}{path.name[-40:]}-"
    with refusing_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.with_name(f"{prefix}lock"), path, reentrant=False):
            _require_new(path)
            for abandoned in path.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}"):
                remove(abandoned)
            staging = path.with_name(prefix + _unique())
            staging.mkdir()
            try:
                partial = staging / path.name
                yield partial
                _flush(partial)
                _require_new(path)
                if path.is_dir() and partial.is_dir():
                    _move_files(partial, path)  # The folder itself stays: a shell may be in it.
                else:
                    move(partial, path)
            finally:
                remove(staging)


@contextmanager
def replacing_results(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yields a folder to write exports in, and moves them to `folder` together if the block succeeds.

    `names` are all the files that can be written, or glob patterns for them. Earlier exports of these names go, also
    those that this run does not write, and every other file stays. Edited or reviewed ones are kept in replaced/.
    """
    names = list(names)
    if _is_staged(folder) and folder.is_dir() and not matching(folder, names):
        with _in_place(folder, lambda: matching(folder, names)):
            yield folder
        return
    with swapping(folder) as (new, outgoing):
        yield new
        for path in matching(folder, names):
            require_ours(path)
            for successor in matching(new, names)[:1]:  # They are all in one state.
                require_review_kept(path, successor)
            if _loses_work(path, new / path.name):
                keep_copy(path, new)
            outgoing.append(path)


@contextmanager
def swapping(folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Yields an empty folder for new files, and a list for those of `folder` that are to go. Both may have subfolders.

    If the block succeeds, the earlier files are all moved out before a new one is moved in, so the two never mix.
    If the process is killed between those renames, `recover` completes or undoes them.
    """
    is_new, outgoing = not folder.exists(), list[Path]()
    try:
        with refusing_write_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with holding(folder):
                staging = folder / f"{RESULTS}{_unique()[:4]}"
                staging.mkdir()
                try:
                    (staging / "new").mkdir()
                    yield staging / "new", outgoing
                    _flush(staging / "new")
                    for path in outgoing:
                        aside = staging / "old" / path.relative_to(folder)
                        aside.parent.mkdir(parents=True, exist_ok=True)
                        move(path, aside)
                    _require_room(staging / "new", folder)
                    move(staging / "new", staging / "ready")
                finally:
                    _settle(staging)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # Only if nothing was written.


def _require_room(new: Path, folder: Path) -> None:
    for path in new.rglob("*"):
        target = folder / path.relative_to(new)
        if os.path.lexists(target) and not (path.is_dir() and target.is_dir()):
            raise InputError("not_ours", path=str(target))


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keeps other runs from changing a results folder, for instance between reading and rewriting it."""
    with _locked(folder / f"{PARTIAL}lock", folder, reentrant=True) as is_outermost:
        if is_outermost:
            with refusing_write_errors(folder):
                for staging in folder.glob(f"{RESULTS}*"):
                    _settle(staging)
        yield


def recover(folder: Path) -> None:
    """Completes or undoes a change that a killed run left half made. Call it before reading a results folder."""
    if any(folder.glob(f"{RESULTS}*/*/*")):
        with holding(folder):
            pass


def move(source: Path, target: Path) -> None:
    """Renames a file or folder, replacing a file. On Windows it waits a little for one that is held open."""
    for wait_s in RETRY_WAITS_S:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(wait_s)
    try:
        source.replace(target)
    except PermissionError as error:
        held = source if PARTIAL in str(target) else target
        raise InputError("in_use", path=_without_partial(held)) from error


@contextmanager
def refusing_write_errors(path: Path) -> Iterator[None]:
    """Turns a full disk, and a failure to write at or beside `path`, into a refusal."""
    try:
        yield
    except OSError as error:
        cause: BaseException | None = error
        while isinstance(cause, OSError):  # pydicom raises a copy without the error number.
            if cause.errno in DISK_FULL:
                raise InputError("disk_full", path=_without_partial(path)) from error
            cause = cause.__cause__
        failed = Path(str(error.filename))
        if error.filename and (PARTIAL in str(failed) or path.is_relative_to(failed)):
            raise InputError("unwritable", path=_without_partial(path)) from error
        raise


def modified(path: Path) -> tuple[int, ...]:
    """Returns when a file last changed, for a cache key."""
    return (path.stat().st_mtime_ns, path.stat().st_ctime_ns) if path.exists() else ()


@contextmanager
def _locked(lock_path: Path, shown: Path, reentrant: bool) -> Iterator[bool]:
    """Holds a lock that ends with the process. Yields False if the caller held it already."""
    import filelock  # Slicer lacks it until CTAssist is set up.

    lock = filelock.FileLock(lock_path.resolve(), timeout=0, is_singleton=True)
    if lock.is_locked:
        if not reentrant:
            raise InputError("being_written", path=str(shown))
        yield False
        return
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError("being_written", path=str(shown)) from error
    except OSError as error:
        raise InputError("disk_full" if error.errno in DISK_FULL else "unwritable", path=str(shown)) from error
    try:
        yield True
    finally:
        with suppress(OSError):  # On Windows, releasing removes it.
            lock_path.unlink()
        lock.release()


def _settle(staging: Path) -> None:
    """Moves the new files in if all the old ones are out. Otherwise it moves the old ones back."""
    source = staging / ("ready" if (staging / "ready").is_dir() else "old")
    if source.is_dir():
        _move_files(source, staging.parent)
    if source.name == "ready":
        remove(staging / "old")
        if (staging / "old").exists():
            return  # Without "ready" beside them, the old files would look like a change to undo.
    remove(staging)


def _move_files(source: Path, folder: Path) -> None:
    for path in sorted(source.iterdir()):
        if not (folder / path.name).exists():
            move(path, folder / path.name)
        elif path.is_dir():
            _move_files(path, folder / path.name)


def matching(folder: Path, names: Iterable[str]) -> list[Path]:
    """Lists what a folder holds of these names or glob patterns."""
    return list(dict.fromkeys(path for name in names for path in sorted(folder.glob(name))))


def _require_new(path: Path) -> None:
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError("exists", path=str(path))


def _flush(path: Path) -> None:
    """Waits until the disk has the data. A network share may report that it is full only now."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())


def _unique() -> str:
    return uuid.uuid4().hex[:8]


def _without_partial(path: Path) -> str:
    """Returns the name that a file being written in a temporary folder will have."""
    return re.sub(rf"{re.escape(PARTIAL)}[^/\\]*[/\\](?:new[/\\]|ready[/\\])?", "", str(path))


def remove(path: Path) -> None:
    """Removes a temporary file or folder, as far as it can."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
