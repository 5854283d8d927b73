"""The results folder of any job, and the one guard that decides what in it may be replaced.

The masks and the record are the results. Every other file is an export, made from those. The record gives its
folder's `state`, and the hash of each file, which shows what was changed in another program since.
"""

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from ctassist import files
from ctassist.errors import InputError
from ctassist.io.signed_archive import SIGNED_MASKS, packed_masks, write_archive
from ctassist.io.source_file import Source, read_source_file, write_source_file
from ctassist.io.zips import located
from ctassist.records import Json
from ctassist.scan import Scan, Slices
from ctassist.standing import is_ours

PRIOR = "prior"
"""The subfolder for the results of the scan that these are compared with."""


class ResultsState(StrEnum):
    DRAFT = "draft"
    """As the networks left it. Running the job again gives it back."""
    EDITED = "edited"
    REVIEWED = "reviewed"


@dataclass(frozen=True)
class FolderLayout:
    """What a job's results folder holds. Names may be glob patterns."""

    record: str
    masks: tuple[str, ...]
    exports: tuple[str, ...]
    source: str
    archive_prefix: str
    """What the name of a signed version starts with. The time of its signature follows."""
    require_known: Callable[[Json, str], None]
    """Refuses a record of a later release. It gets the record's path too."""
    signed_at: Callable[[Json], str]
    """Gives the ISO time of a record's latest signature, or nothing."""
    inspect_earlier: Callable[[Path], tuple[ResultsState, bool]]
    """For a folder of a release that stored no hashes: works out its state, and whether its masks are as written."""
    companions: tuple[str, ...] = ()
    """Files that are neither edited as masks nor made from them."""
    refusals: Mapping[ResultsState, str] = field(default_factory=dict)
    """The kinds of error for a folder in these states, where the job has its own."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.masks, self.record, *self.companions, *self.exports)

    @property
    def archives(self) -> str:
        return f"{self.archive_prefix}-[0-9]*.zip"


@dataclass(frozen=True)
class NewResults:
    """New results for a folder."""

    record: Json
    """Its `scan` is the CT's content key."""
    state: ResultsState
    write_files: Callable[[Path], list[str]]
    """Writes all but the record and the source into an empty folder, and returns remarks for the user."""
    source: Source | None = None
    """Without it, the folder keeps its earlier source, if that is of the same CT."""
    opened: str | None = None
    """The folder's `key` when these results were read from it, if they were."""
    made_from: tuple[Path, ...] = ()
    """Files that the exports depend on besides the record and the masks, such as `ends_of` their series."""


class ResultsFolder:
    """A folder with one job's results for one CT. Other files in it are left alone."""

    def __init__(self, path: Path, layout: FolderLayout) -> None:
        self.path, self.layout = path, layout

    @property
    def prior(self) -> "ResultsFolder":
        return ResultsFolder(self.path / PRIOR, self.layout)

    @property
    def later(self) -> "ResultsFolder | None":
        """The results folder whose prior this is."""
        path = self.path if self.path.name == PRIOR else self.path.resolve()
        is_within = path.name == PRIOR and files.matching(path.parent, [self.layout.record, f"{files.RESULTS}*"])
        return ResultsFolder(path.parent, self.layout) if is_within else None

    def holding(self) -> AbstractContextManager[None]:
        """Keeps other runs from changing the folder, or its prior, between reading it and writing it back."""
        root = self._root()
        return files.holding(root) if root.is_dir() else nullcontext()

    @contextmanager
    def changing(self) -> Iterator["FolderChange"]:
        """Yields a change to this folder, its prior or the folder whose prior it is. All of it is made, or none."""
        root = self._root()
        with files.swapping(root) as (new, outgoing):
            change = FolderChange(root, new, outgoing)
            yield change
            change.require_one_patient()

    def holds_results(self) -> bool:
        return bool(self.files())

    def is_bare(self) -> bool:
        """Tells whether it has neither record nor masks. Any exports in it are then all that there is."""
        return not self.files([self.layout.record, *self.layout.masks])

    def files(self, names: Iterable[str] | None = None) -> list[Path]:
        """Lists the results, or those of these names. A change that a killed run left half made is settled first."""
        files.recover(self._root())
        files.recover(self.path)
        return files.matching(self.path, self.layout.names if names is None else names)

    def record(self) -> Json | None:
        """Reads the record as it is stored. None if there is none."""
        for path in self.files([self.layout.record]):
            with self.refusing_damage():
                saved = json.loads(path.read_bytes())
                self.layout.require_known(saved, str(path))
                return {"scan": saved["scan"], **saved}
        return None

    def scan_key(self) -> str | None:
        """Gives `Scan.content_key` of the folder's CT. The first release of each job stored none."""
        saved = self.record()
        return saved["scan"] if saved else None

    def is_of(self, scan: Scan) -> bool:
        """Tells whether the record names this scan, as this release or an earlier one reads it."""
        key = self.scan_key()
        return scan.with_key(key).content_key == key

    def source(self) -> Source | None:
        """Gives where the folder's CT was, if it says."""
        return next(map(read_source_file, self.files([self.layout.source])), None)

    def key(self) -> str:
        """Gives a hash that changes whenever the masks or the record do. Scenes store it."""
        record = "".join(self._digests([self.layout.record]).values())
        return hashlib.sha256(" ".join([*self._digests(self.layout.masks).values(), record]).encode()).hexdigest()

    def state(self) -> ResultsState:
        """Tells, without the CT, whether a person has worked on the results. A folder without any is a draft."""
        if not self.holds_results():
            return ResultsState.DRAFT
        saved = self.record()
        with self.refusing_damage():
            if saved is None or "export_digests" not in saved:
                return self.layout.inspect_earlier(self.path)[0]
            if saved["mask_digests"] != self._digests(self.layout.masks):
                return ResultsState.EDITED
            return ResultsState(saved["state"].replace("automatic", ResultsState.DRAFT))  # The optic job's word.

    def is_as_written(self) -> bool:
        """Tells whether the folder has exports, and they were made from the masks as they are now."""
        saved = self.record()
        with self.refusing_damage():
            if not self.files(self.layout.exports):
                return False
            if saved is None or "export_digests" not in saved:
                return self.layout.inspect_earlier(self.path)[1]
            return bool(saved["mask_digests"] == self._digests(self.layout.masks))

    def has_had(self, pattern: str) -> bool:
        """Tells whether the folder was written with such an export, even if that has been withdrawn since."""
        written = (self.record() or {}).get("export_digests", ())
        return bool(self.files([pattern])) or any(Path(name).match(pattern) for name in written)

    def require_replaceable(self, overwrite: bool = True, opened: str | None = None) -> None:
        """Refuses unless new results may take the place of these.

        A draft may be replaced by anybody, and a person's work only by whoever opened it. What cannot be read
        counts as a person's work.

        Args:
            overwrite: Whether even a draft may be replaced.
            opened: The folder's `key` when the new results were read from it.
        """
        earlier = self.files()
        if opened == self.key() and self.is_bare() and all(path.is_file() for path in earlier):
            return  # The results were read from its DICOM objects, which are kept.
        unchanged = self._unchanged_exports()
        for path in earlier:
            if path.is_dir() or (path.suffix == ".dcm" and path.name not in unchanged):
                files.require_ours(path)
        if opened == self.key():
            return
        state = self._state_to_keep()
        if opened and earlier and state not in self.layout.refusals:
            raise InputError("changed_since", path=str(self.path))
        if state is not ResultsState.DRAFT:
            usual = "signed_results" if state is ResultsState.REVIEWED else "edited_results"
            raise InputError(self.layout.refusals.get(state, usual), path=str(self.path))
        if earlier and not overwrite:
            raise InputError("results_exist", path=str(earlier[0]))

    def changed_exports(self) -> list[Path]:
        """Lists the exports that someone has changed, or has put there, since the folder was written."""
        if "export_digests" not in (self.record() or {}):
            return []
        unchanged = self._unchanged_exports()
        return [path for path in self.files(self.layout.exports) if path.name not in unchanged]

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        """Turns a missing or malformed value of the record into a refusal."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error) as error:
            raise InputError("damaged_record", path=str(self.path / self.layout.record)) from error

    def _state_to_keep(self) -> ResultsState:
        try:
            with self.refusing_damage():
                saved, state = self.record(), self.state()
                if self.files([self.layout.archives]) or (saved and self.layout.signed_at(saved)):
                    return ResultsState.REVIEWED
                return ResultsState.EDITED if self.changed_exports() else state
        except InputError as error:
            if error.kind in ("newer_format", "being_written", "unwritable"):
                raise
            earlier = self.files()
            if not self.files([self.layout.record]) and not any(map(is_ours, earlier)):
                raise InputError("not_ours", path=str(earlier[0])) from error
            raise InputError("unreadable_results", path=str(self.path)) from error

    def _unchanged_exports(self) -> set[str]:
        try:
            written = dict((self.record() or {}).get("export_digests", {}))
        except (ValueError, TypeError):  # The guard refuses such a folder.
            return set()
        return {name for name, _ in self._digests(self.layout.exports).items() & written.items()}

    def _digests(self, names: Iterable[str]) -> dict[str, str]:
        return _digests(self.files(names))

    def _root(self) -> Path:
        later = self.later
        return later._root() if later else self.path

    def _place(self) -> Path:
        """Gives the folder's path from its root."""
        later = self.later
        return later._place() / PRIOR if later else Path()


class FolderChange:
    """What is to happen to a results folder and its prior. `ResultsFolder.changing` carries it out."""

    def __init__(self, root: Path, new: Path, outgoing: list[Path]) -> None:
        self.remarks: list[str] = []
        self._root, self._new, self._outgoing = root, new, outgoing
        self._written: set[Path] = set()
        self._given_another_ct: list[ResultsFolder] = []

    def write(self, folder: ResultsFolder, contents: NewResults) -> None:
        """Replaces a folder's results, if its guard allows. What was signed or changed by hand is kept in it."""
        folder.require_replaceable(opened=contents.opened)
        layout, earlier, new = folder.layout, folder.record(), self._staging(folder)
        is_same_ct = folder.scan_key() == contents.record["scan"] or bool(contents.opened and earlier is None)
        if not is_same_ct and folder.holds_results():
            if contents.opened:
                raise InputError("other_ct", path=str(folder.path))
            self._given_another_ct.append(folder)
        self._written.add(folder._place())
        self.remarks += contents.write_files(new)
        record = {"state": contents.state.value, **contents.record}
        made_from = sorted(digest(located(path)) for path in contents.made_from)
        record["made_from"] = hashlib.sha256("".join(made_from).encode()).hexdigest()[:12]
        record["mask_digests"] = _digests(files.matching(new, layout.masks))
        record["export_digests"] = _digests(files.matching(new, layout.exports))
        if layout.signed_at(record):
            record[SIGNED_MASKS] = packed_masks(files.matching(new, layout.masks))
        if contents.opened and earlier and _says_the_same(folder, record):
            for path in files.matching(new, layout.names):  # The earlier files stay, with their DICOM UIDs.
                path.unlink()
        else:
            (new / layout.record).write_text(json.dumps(record, indent=1), encoding="utf-8")
            self._keep(folder, ends_signature=not layout.signed_at(record))
            self._take_out(folder, layout.names)
        if contents.source:
            write_source_file(new / layout.source, contents.source)
        if contents.source or not is_same_ct:
            self._take_out(folder, [layout.source])

    def withdraw(self, folder: ResultsFolder) -> None:
        """Takes out exports that no longer hold and cannot be made anew. What was signed or changed by hand is kept."""
        if folder.record() and folder.files(folder.layout.exports):  # Without a record, the table stands for one.
            self._keep(folder, ends_signature=False)
            self._take_out(folder, folder.layout.exports)
            self.remarks.append(f"The outdated exports in {folder.path} are withdrawn. Open it and save it.")

    def require_one_patient(self) -> None:
        """Refuses to give another CT's results to only one of a folder and its prior."""
        for folder in self._given_another_ct:
            later = folder.later
            if folder.prior.holds_results() and folder.prior._place() not in self._written:
                raise InputError("holds_prior", path=str(folder.prior.path))
            if later and later.holds_results() and later._place() not in self._written:
                raise InputError("other_ct", path=str(folder.path))

    def _keep(self, folder: ResultsFolder, ends_signature: bool) -> None:
        earlier = folder.record()
        if earlier and folder.layout.signed_at(earlier):
            name = self._archive(folder, earlier)
            if ends_signature:
                self.remarks.append("The earlier sign-off no longer holds.")
            self.remarks.append(f"The files as they were signed are kept in {name}.")
            return
        for path in folder.files() if folder.is_bare() else ():
            self.remarks.append(f"The earlier {path.name} is kept as {files.keep_copy(path, self._staging(folder))}.")
        for path in folder.changed_exports():
            name = files.keep_copy(path, self._staging(folder))
            self.remarks.append(f"Someone had changed {path.name}. That file is kept as {name}.")

    def _archive(self, folder: ResultsFolder, record: Json) -> str:
        """Packs a signed folder's files, unless that was done when its exports were withdrawn. Returns the name."""
        start = f"{folder.layout.archive_prefix}-{re.sub(r'[^0-9]', '', folder.layout.signed_at(record)[:19])}"
        packed = folder.files([f"{start}-*.zip"])
        if packed and not folder.files(folder.layout.exports):
            return packed[0].name
        name = f"{start}-{hashlib.sha256(json.dumps(_digests(folder.files())).encode()).hexdigest()[:6]}.zip"
        if not (folder.path / name).exists():
            with folder.refusing_damage():
                write_archive(self._staging(folder) / name, folder.files(), record)
        return name

    def _staging(self, folder: ResultsFolder) -> Path:
        path = self._new / folder._place()
        path.mkdir(parents=True, exist_ok=True)
        return path

    def _take_out(self, folder: ResultsFolder, names: Iterable[str]) -> None:
        self._outgoing += [self._root / folder._place() / path.name for path in folder.files(names)]


@contextmanager
def skipping_if_locked() -> Iterator[None]:
    """Lets a folder be opened although it cannot be brought up to date, since it is read-only or in use."""
    try:
        yield
    except InputError as error:
        if error.kind not in ("unwritable", "being_written", "busy", "in_use", "disk_full"):
            raise


def ends_of(ct: Scan | Slices) -> tuple[Path, ...]:
    """Gives a CT's first and last DICOM file, which hold its patient and its UIDs, whichever way its slices run."""
    series = ct.dicom if isinstance(ct, Scan) else ct
    return (series.files[0], series.files[-1]) if series and series.files else ()


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digests(paths: Iterable[Path]) -> dict[str, str]:
    return {path.name: digest(path) for path in paths if path.is_file()}


def _says_the_same(folder: ResultsFolder, record: Json) -> bool:
    """Tells whether a folder holds this record and its files. Their hashes differ, as each export has its own time."""
    names = {path.name for path in folder.files(folder.layout.exports)}
    earlier, hashes = folder.record() or {}, {"export_digests": None, SIGNED_MASKS: None}
    is_whole = names == record["export_digests"].keys() and folder.is_as_written() and not folder.changed_exports()
    return is_whole and bool(earlier | hashes == json.loads(json.dumps(record | hashes)))
