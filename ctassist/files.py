"""Writing results whole or not at all, and never over another program's file.

Everything is written under a unique temporary name that starts with `PARTIAL`, and then renamed.

    exporting(path)                     one file that a user names
    replacing(path)                     one file of our own, such as a record or weights
    creating(path)                      a file or folder that must not exist yet
    replacing_results(folder, names)    several files of a folder, together
"""

import glob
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

PARTIAL = ".partial-"
RESULTS = f"{PARTIAL}results-"
# Windows refuses to rename a file while any program has it open, and virus scanners open every new file.
RETRY_WAITS_S = (0.01, 0.05, 0.2, 0.5, 1.0, 1.0) if os.name == "nt" else ()
SIGNATURE_BYTES = 2**18
SIGNATURES = (
    # DICOM. A program that edits a file keeps our labels in it, but writes this part of the header anew.
    rb"(?s).{128}DICM.{0,600}\x02\x00\x16\x00AE\x08\x00CTASSIST",
    # NRRD. Slicer keeps our segments' tags when it saves them with a user's own, and adds this key.
    rb"(?s)NRRD(?!.*\nSegmentation_ConversionParameters:=).*(?:AlgorithmName:CTAssist|\nCTAssist_\w+:=)",
    rb"<!doctype html>\s<html lang=.{0,200}default-src 'none'; img-src data:; style-src 'unsafe-inline'\"><title>",
    rb"\xef\xbb\xbfname,[^\n]*,(?:weights|tracking_uid)\b",
)
# In a DICOM series' description, a report's heading, a structure's description or one CT's table.
REVIEWED = rb"(?s)CTAssist [a-z ]+[,:] (?:reviewed|edited)|Reviewed by |\A\xef\xbb\xbfname,.*,reviewed[,\r\n]"


def is_ours(path: Path) -> bool:
    """Tells from its first bytes whether CTAssist wrote a DICOM, NRRD, HTML or CSV file."""
    start = _start_of(path)
    return any(re.match(signature, start) for signature in SIGNATURES)


def require_review_kept(path: Path, new: Path) -> None:
    """Refuses to replace an export that someone has reviewed with one that nobody has."""
    if path.is_file() and re.search(REVIEWED, _start_of(path)) and not re.search(REVIEWED, _start_of(new)):
        raise InputError("reviewed_export", path=str(path))


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(SIGNATURE_BYTES)


def require_replaceable(path: Path, is_ours: Callable[[Path], bool] = is_ours) -> None:
    """Refuses a path that holds anything but an earlier export or an empty file."""
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_ours(path))):
        raise InputError("not_ours", path=str(path))


@contextmanager
def exporting(path: Path, is_ours: Callable[[Path], bool] = is_ours) -> Iterator[Path]:
    """Works like `replacing`, but refuses to replace a file that another program wrote, or to undo a review."""
    require_replaceable(path, is_ours)
    with replacing(path) as partial:
        yield partial
        require_replaceable(path, is_ours)
        require_review_kept(path, partial)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yields a temporary path with the same extension, and renames it to `path` if the block succeeds.

    Without `durable`, it does not wait until the disk has the data.
    """
    partial = path.with_name(f"{PARTIAL}{_unique()}-{path.name[-40:]}")
    try:
        with refusing_write_errors(path):
            yield partial
            if durable:
                _flush(partial)
            move(partial, path)
    finally:
        remove(partial)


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
def replacing_results(folder: Path, names: Iterable[str], *, overwrite: bool = True) -> Iterator[Path]:
    """Yields an empty folder to write results in, and moves them to `folder` together if the block succeeds.

    `names` are all the files that the job can write, or glob patterns for them. Earlier files of these names go,
    also those that this run does not write, and every other file stays. Without `overwrite`, earlier ones are a
    refusal. The earlier files are all moved out before a new one is moved in, so the two never mix. If the process is
    killed between those renames, `recover` completes or undoes them.
    """
    names, is_new = list(names), not folder.exists()
    try:
        with refusing_write_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with holding(folder):
                require_results_replaceable(folder, names, overwrite=overwrite)
                staging = folder / f"{RESULTS}{_unique()}"
                try:
                    (staging / "new").mkdir(parents=True)
                    (staging / "old").mkdir()
                    yield staging / "new"
                    _flush(staging / "new")
                    names += [glob.escape(path.name) for path in (staging / "new").iterdir()]
                    require_results_replaceable(folder, names, overwrite=overwrite)
                    for path in _matching(folder, names):
                        move(path, staging / "old" / path.name)
                    move(staging / "new", staging / "ready")
                finally:
                    _settle(staging)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # Only if nothing was written.


def require_results_replaceable(folder: Path, names: Iterable[str], *, overwrite: bool = True) -> None:
    """Makes the checks of `replacing_results`, so that a job can refuse before it starts."""
    recover(folder)
    earlier = _matching(folder, names)
    # Among our results, a table that was saved again from a spreadsheet is still one of them.
    holds_results = any(path.is_file() and is_ours(path) for path in earlier)
    for path in earlier:
        if path.suffix == ".dcm" or path.is_dir() or not holds_results:
            require_replaceable(path)
    if earlier and not overwrite:
        raise InputError("results_exist", path=str(earlier[0]))


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keeps other runs from changing a results folder, for instance between reading and rewriting it."""
    with _locked(folder / f"{PARTIAL}lock", folder, reentrant=True) as is_outermost:
        if is_outermost:
            for staging in folder.glob(f"{RESULTS}*"):
                _settle(staging)
        yield


def recover(folder: Path) -> None:
    """Completes or undoes a change that a killed run left half made. Call it before reading a results folder."""
    if any(folder.glob(f"{RESULTS}*/*/*")):
        with refusing_write_errors(folder), holding(folder):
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


def _matching(folder: Path, names: Iterable[str]) -> list[Path]:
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
