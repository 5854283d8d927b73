"""Keeps the received images on disk, and decides when a series has arrived.

    SERIES/arriving/IMAGE.dcm   acknowledged, and not part of a case yet
    SERIES/NUMBER/IMAGE.dcm     the whole series, each time that it went quiet. A case's CT thus never changes.
    SERIES/refused/IMAGE        an image that a limit kept out, until it comes after all
    SERIES/unreleased           an association wrote to it, and has not ended properly
    SERIES/finished             nothing is left to do

SERIES and IMAGE are hashes, so no name comes from a sender. All that a restart needs is in these files.
"""

import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ctassist.files import PARTIAL, move, remove, replacing

ARRIVING, REFUSED, UNRELEASED, FINISHED = "arriving", "refused", "unreleased", "finished"
PRIVATE = 0o770
"""Closed to other accounts, whatever the umask. The group is how reviewers are let in."""
MB = 2**20
MAX_WAITING_SERIES = 1000
MAX_SERIES_IMAGES = 10_000

Buffer = bytes | memoryview


@dataclass(frozen=True)
class Limits:
    image_mb: int = 1024
    series_mb: int = 4096
    images_per_minute: int = 30_000
    free_mb: int = 2048


class LimitError(Exception):
    """An image was kept out. The text is for its sender, and fits the 64 characters of an Error Comment."""


@dataclass(eq=False)
class Delivery:
    """What one association has brought."""

    is_open: Callable[[], bool]
    last: float = 0.0
    started: dict[str, float] = field(default_factory=dict)
    """When it first sent an image of each series."""
    has_lost_image: bool = False
    """It brought an image that is neither stored nor noted as refused, and may belong to any of its series."""


@dataclass(frozen=True)
class Arrival:
    """A series that has gone quiet."""

    series: str
    versions: tuple[Path, ...]
    """The newest first."""
    was_broken_off: bool
    refused_images: int
    is_paused: bool = False
    """Its sender's association is still open. The series is taken again when that ends."""


@dataclass
class _Waiting:
    last: float
    images: dict[str, tuple[Path, int]] | None = None
    """The newest file of each, and its size. They are listed when an image comes."""
    size: int = 0
    unreleased: dict[Delivery, float] = field(default_factory=dict)
    """The associations that wrote to it and have not been released, and when each last wrote."""
    writers: int = 0
    is_taken: bool = False
    """It was taken while its sender paused, and no image has come since."""


class Inbox:
    """Any thread may store images. One thread takes a series, makes its cases, and finishes it or puts it back."""

    def __init__(self, folder: Path, limits: Limits, clock: Callable[[], float] = time.monotonic) -> None:
        self.folder, self.limits, self._clock = folder, limits, clock
        self._lock = threading.Lock()
        self._deliveries: list[Delivery] = []
        self._in_hand = ""
        self._allowance, self._allowance_at = float(limits.images_per_minute), clock()
        for leftover in folder.glob(f"{PARTIAL}*"):
            remove(leftover)
        unfinished = [path for path in self._folders() if not (path / FINISHED).exists()]
        # The quiet time starts anew, since a sender may be about to send the rest.
        self._waiting = {path.name: _Waiting(clock()) for path in sorted(unfinished, key=os.path.getmtime)}

    def begin(self, is_open: Callable[[], bool]) -> Delivery:
        with self._lock:
            self._deliveries = [*(each for each in self._deliveries if each.is_open()), Delivery(is_open)]
            return self._deliveries[-1]

    def store(self, delivery: Delivery, series: str, image: str, content: Sequence[Buffer]) -> None:
        """Returns once the disk has the image. One that is here already is not written again."""
        folder = self.folder / series
        try:
            with self._receiving(delivery, series) as waiting:
                self._keep(delivery, waiting, folder / ARRIVING / f"{image}.dcm", content)
                (folder / REFUSED / image).unlink(missing_ok=True)
        except Exception:
            _note_refusal(delivery, folder, image)
            raise

    def release(self, delivery: Delivery) -> None:
        """Notes that an association ended properly. Its series no longer count as broken off by an earlier one."""
        with self._lock:
            for series in list(delivery.started):
                self._release(delivery, series)

    def take(self, quiet_s: float) -> Arrival | None:
        """Returns the first series that is quiet. While an association may still bring more, it counts as paused."""
        with self._lock:
            self._deliveries = [each for each in self._deliveries if each.is_open()]
            for series, waiting in self._waiting.items():
                if waiting.writers or self._clock() < waiting.last + quiet_s:
                    continue
                is_paused = any(series in delivery.started for delivery in self._deliveries)
                if is_paused and waiting.is_taken:
                    continue
                try:
                    arrival = self._arrival(series, is_paused)
                except Exception:
                    waiting.last = self._clock()  # The others go first.
                    raise
                finally:
                    waiting.images = None
                waiting.is_taken, self._in_hand = True, series
                if not is_paused:
                    del self._waiting[series]
                return arrival
            return None

    def finish(self, arrival: Arrival, in_use: Collection[Path | None], again_at_restart: bool = False) -> None:
        """Removes the earlier versions that no case refers to."""
        for version in arrival.versions[1:]:
            if version not in in_use:
                self._discard(version)
        folder = self.folder / arrival.series
        with self._lock:
            self._in_hand = ""
            if arrival.series not in self._waiting and not again_at_restart and folder.is_dir():
                (folder / FINISHED).touch()

    def put_back(self, arrival: Arrival, wait_s: float) -> None:
        with self._lock:
            self._in_hand = ""
            self._waiting.setdefault(arrival.series, _Waiting(self._clock() + wait_s))

    def is_busy(self, series: str) -> bool:
        """Tells whether a series' cases are about to be made anew."""
        with self._lock:
            return series in self._waiting or series == self._in_hand

    def expire(self, age_s: float, kept: Callable[[str], bool]) -> int:
        """Deletes the series that were last touched longer ago than this. Returns how many."""
        old = [path for path in self._folders() if time.time() - path.stat().st_mtime > age_s and not kept(path.name)]
        count = 0
        for folder in old:
            aside = self._partial()
            with self._lock:
                if folder.name not in self._waiting:
                    move(folder, aside)
                    count += 1
            remove(aside)
        return count

    def _folders(self) -> list[Path]:
        return [path for path in self.folder.glob("[0-9a-f]*") if path.is_dir()]

    def _partial(self) -> Path:
        return self.folder / f"{PARTIAL}{uuid.uuid4().hex[:12]}"

    @contextmanager
    def _receiving(self, delivery: Delivery, series: str) -> Iterator[_Waiting]:
        """Keeps a series from being taken while an image is written to it."""
        with self._lock:
            waiting = self._waiting_for(delivery, series)
            waiting.writers += 1
        try:
            yield waiting
        finally:
            with self._lock:
                waiting.writers -= 1
                waiting.last = delivery.last = self._clock()

    def _waiting_for(self, delivery: Delivery, series: str) -> _Waiting:
        if series not in self._waiting:
            untaken = sum(not waiting.is_taken for waiting in self._waiting.values())
            if untaken >= MAX_WAITING_SERIES:
                raise LimitError(f"{MAX_WAITING_SERIES} series are waiting already")
        now, folder = self._clock(), self.folder / series
        waiting = self._waiting.setdefault(series, _Waiting(now))
        waiting.is_taken = False
        delivery.started.setdefault(series, now)
        if waiting.images is None:
            (folder / FINISHED).unlink(missing_ok=True)
            parts = (*reversed(_versions(folder)), folder / ARRIVING)
            waiting.images = {file.name: (file, file.stat().st_size) for part in parts for file in _images_in(part)}
            waiting.size = sum(size for _, size in waiting.images.values())
        return waiting

    def _keep(self, delivery: Delivery, waiting: _Waiting, path: Path, content: Sequence[Buffer]) -> None:
        images, size, folder = waiting.images, sum(map(len, content)), path.parents[1]
        assert images is not None
        earlier, earlier_size = images.get(path.name, (None, 0))
        if earlier and earlier_size == size and _holds(earlier, content):
            return
        with self._lock:
            self._require_room(size, waiting.size - earlier_size + size, len(images) + (earlier is None))
            is_first = delivery not in waiting.unreleased or not path.parent.is_dir()
            waiting.unreleased[delivery] = self._clock()
            if is_first:
                path.parent.mkdir(parents=True, exist_ok=True)
                (folder / UNRELEASED).touch()
        if is_first:
            _flush_folder(folder)
            _flush_folder(self.folder)
        self._write(path, content)
        with self._lock:
            waiting.size += size - images.get(path.name, (None, 0))[1]
            images[path.name] = path, size

    def _require_room(self, size: int, series_size: int, series_images: int) -> None:
        limits, now = self.limits, self._clock()
        if size > limits.image_mb * MB:
            raise LimitError(f"The image is larger than the limit of {limits.image_mb} MB")
        if series_size > limits.series_mb * MB:
            raise LimitError(f"The series is larger than the limit of {limits.series_mb} MB")
        if series_images > MAX_SERIES_IMAGES:
            raise LimitError(f"The series has more than the limit of {MAX_SERIES_IMAGES} images")
        if shutil.disk_usage(self.folder).free - size < limits.free_mb * MB:
            raise LimitError(f"Less than {limits.free_mb} MB of disk would be free")
        earned = (now - self._allowance_at) * limits.images_per_minute / 60
        self._allowance, self._allowance_at = min(self._allowance + earned, limits.images_per_minute), now
        if self._allowance < 1:
            raise LimitError(f"More than the limit of {limits.images_per_minute} images a minute")
        self._allowance -= 1

    def _write(self, path: Path, content: Sequence[Buffer]) -> None:
        partial = self._partial()
        try:
            with partial.open("xb") as file:
                file.writelines(content)
                file.flush()
                os.fsync(file.fileno())
            move(partial, path)
        except BaseException:
            remove(partial)
            raise
        _flush_folder(path.parent)

    def _release(self, delivery: Delivery, series: str) -> None:
        started, waiting = delivery.started.pop(series), self._waiting[series]
        if delivery.has_lost_image:
            return
        others = waiting.unreleased.items()
        waiting.unreleased = {other: last for other, last in others if other is not delivery and last > started}
        if not waiting.unreleased:
            (self.folder / series / UNRELEASED).unlink(missing_ok=True)

    def _arrival(self, series: str, is_paused: bool) -> Arrival:
        folder = self.folder / series
        versions = _versions(folder)
        if _images_in(folder / ARRIVING):
            # The time keeps a series that was deleted and sent again from taking its earlier path.
            number = max([int(time.time()), *(int(version.name) + 1 for version in versions)])
            versions.insert(0, folder / str(number))
            move(folder / ARRIVING, versions[0])
        refused = len(list((folder / REFUSED).glob("*")))
        return Arrival(series, tuple(versions), (folder / UNRELEASED).exists(), refused, is_paused)

    def _discard(self, folder: Path) -> None:
        """Renames a version before deleting it, so that a kill cannot leave half of it for `fill_newest` to copy."""
        aside = self._partial()
        with self._lock:
            move(folder, aside)
        remove(aside)


def fill_newest(versions: Sequence[Path]) -> None:
    """Gives the newest version of a series the images that were not sent again."""
    for version in versions[1:]:
        for file in _images_in(version):
            if not (versions[0] / file.name).exists():
                with replacing(versions[0] / file.name) as partial:
                    shutil.copyfile(file, partial)
    _flush_folder(versions[0])


def _note_refusal(delivery: Delivery, folder: Path, image: str) -> None:
    try:
        (folder / REFUSED).mkdir(parents=True, exist_ok=True)
        if len(os.listdir(folder / REFUSED)) < MAX_SERIES_IMAGES:  # noqa: PTH208
            (folder / REFUSED / image).touch()
    except OSError:  # A full disk has no room for a folder. The series must not pass for whole.
        delivery.has_lost_image = True
        with suppress(OSError):
            (folder / UNRELEASED).touch()


def _versions(folder: Path) -> list[Path]:
    numbered = [path for path in folder.glob("[1-9]*") if path.name.isdecimal()]
    return sorted(numbered, key=lambda path: int(path.name), reverse=True)


def _images_in(folder: Path) -> list[Path]:
    return list(folder.glob("[0-9a-f]*.dcm"))


def _holds(path: Path, content: Sequence[Buffer]) -> bool:
    try:
        with path.open("rb") as file:
            return all(file.read(len(part)) == bytes(part) for part in content)
    except OSError:
        return False


def _flush_folder(folder: Path) -> None:
    """Waits until the disk has a folder's names. Windows has no way to, and NTFS journals them."""
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
