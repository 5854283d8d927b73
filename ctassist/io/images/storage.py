"""The bytes that hold an image file's voxels. Compressed ones are always read through to their checksum.

ITK stops unpacking at the last voxel and ignores a failed checksum, so it reads a damaged file as a sound one.
"""

import io
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

BLOCK_BYTES = 2**16
GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
GZIP_MAGIC = b"\x1f\x8b"
MAX_RATIO = 1032
"""Deflate packs no data more tightly."""
MAX_SURPLUS_BYTES = 2**26
AT_THE_END = -1


@dataclass(frozen=True)
class VoxelFile:
    """A file's share of the voxels."""

    file: Path
    start: int = 0
    """Where its data starts in the file."""
    compressed: bool = False
    skip: int = 0
    """The bytes of that data, once unpacked, that come before the first voxel; or AT_THE_END."""


@dataclass(frozen=True)
class Storage:
    """Where a NRRD or MetaImage header says that its voxels are. Each part holds an equal share."""

    parts: tuple[VoxelFile, ...]
    big_endian: bool = False
    is_text: bool = False
    is_interleaved: bool = True
    """A voxel's components lie together."""

    def sections(self, shape: tuple[int, ...], dtype: np.dtype) -> Iterator[np.ndarray]:
        """Yields binary values along the first axis. The checksum is tested before the last ones are given."""
        stored = dtype.newbyteorder(">" if self.big_endian else "<")
        section_bytes = math.prod(shape[1:]) * stored.itemsize
        part_bytes, rest = divmod(shape[0] * section_bytes, len(self.parts))
        if rest:
            raise ValueError("The files do not share the voxels evenly.")
        # A wrong size in the header leaves at least one side of the volume over.
        side_bytes = math.prod(shape) // max(shape[:3]) * stored.itemsize
        section = b""
        for part in self.parts:
            for piece in _pieces(part, part_bytes, section_bytes, max(side_bytes - 1, 2)):
                section += piece
                if len(section) == section_bytes:
                    yield np.frombuffer(section, stored).reshape(shape[1:]).astype(dtype, copy=False)
                    section = b""


@contextmanager
def opened(part: VoxelFile, voxel_bytes: int, max_surplus: int = MAX_SURPLUS_BYTES) -> Iterator[BinaryIO]:
    """Yields the unpacked data at its first voxel. On leaving, it reads what follows, and so tests the checksum."""
    skip = _length(part, voxel_bytes) - voxel_bytes if part.skip == AT_THE_END else part.skip
    require_room(part, skip + voxel_bytes)
    if skip < 0:
        raise EOFError
    with _unpacked(part) as stream:
        stream.seek(skip, io.SEEK_CUR)
        yield stream
        _count_rest(stream, max_surplus)


def require_room(part: VoxelFile, needed_bytes: int) -> None:
    """Refuses a file that is too short for what its header promises, before any memory is taken for that."""
    if (part.file.stat().st_size - part.start) * (MAX_RATIO if part.compressed else 1) < needed_bytes:
        raise EOFError


def numbered_names(pattern: str, first: int, last: int, step: int, limit: int) -> list[str]:
    """Spells out the file names of a pattern such as slice%03d.raw."""
    numbers = range(first, last + (1 if step > 0 else -1), step)
    if not 0 < len(numbers) <= limit:
        raise ValueError("The header names more files than it has rows.")
    return [pattern % number for number in numbers]


def _pieces(part: VoxelFile, total_bytes: int, piece_bytes: int, max_surplus: int) -> Iterator[bytes]:
    piece = b""
    with opened(part, total_bytes, max_surplus) as stream:
        for done in range(0, total_bytes, piece_bytes):
            if piece:
                yield piece
            wanted = min(piece_bytes, total_bytes - done)
            piece = stream.read(wanted)
            if len(piece) < wanted:
                raise EOFError
    yield piece


def _length(part: VoxelFile, voxel_bytes: int) -> int:
    with _unpacked(part) as stream:
        return _count_rest(stream, voxel_bytes + MAX_SURPLUS_BYTES)


def _count_rest(stream: BinaryIO, limit: int) -> int:
    count = 0
    while block := stream.read(BLOCK_BYTES):
        count += len(block)
        if count > limit:
            raise ValueError("There is more data than the header says.")
    return count


@contextmanager
def _unpacked(part: VoxelFile) -> Iterator[BinaryIO]:
    with part.file.open("rb") as file:
        file.seek(part.start)
        yield io.BufferedReader(_Inflated(file)) if part.compressed else file


class _Inflated(io.RawIOBase):
    """Unpacks gzip, or MetaImage's zlib stream, for which Python has no file class. It seeks only forwards."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0
        self._inflater = zlib.decompressobj(GZIP_OR_ZLIB)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if whence == io.SEEK_END or target < self._position:
            raise io.UnsupportedOperation
        while self._position < target:
            if not self.read(min(target - self._position, BLOCK_BYTES)):
                raise EOFError
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while True:
            if self._inflater.eof:
                # Parallel compressors write several streams, one after another.
                packed = self._inflater.unused_data + self._file.read(len(GZIP_MAGIC))
                if not packed.startswith(GZIP_MAGIC):
                    return 0
                self._inflater = zlib.decompressobj(GZIP_OR_ZLIB)
            else:
                packed = self._inflater.unconsumed_tail or self._file.read(BLOCK_BYTES)
            data = self._inflater.decompress(packed, len(buffer))
            if data:
                buffer[: len(data)] = data
                self._position += len(data)
                return len(data)
            if not packed:
                raise EOFError
