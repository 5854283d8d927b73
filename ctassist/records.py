"""The one reader and writer of stored records. A dataclass is a JSON object, with a key for each of its fields.

So a field's name is part of its format: to rename one, give its `Key`. `Testing/stored/keys.json` pins them all.
"""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from ctassist.errors import InputError
from ctassist.files import replacing

Json = dict[str, Any]
Record = TypeVar("Record")
Convert = Callable[[Any], Any]

NUMBER = (int, float)
JSON_TYPES: dict[object, tuple[type, ...]] = {str: (str,), int: NUMBER, float: NUMBER, bool: NUMBER}

_type_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


class DamagedRecordError(InputError):
    """A record cannot be read, and not because a later release wrote it."""


@dataclass(frozen=True)
class Key:
    """How a field is stored, where that is not simply by its name and type."""

    name: str | None = None
    is_added: bool = False
    """Earlier versions lack it, and then it has its default. The lack of any other key is damage."""
    write: Convert | None = None
    read: Convert | None = None


BY_NAME = Key()
ADDED = Key(is_added=True)


@dataclass(frozen=True)
class Format:
    """A stored format, in its newest version. It reads every earlier one."""

    version: int
    keys: Mapping[type, Mapping[str, Key | None]] | None = None
    """For each class, the fields that are not stored `BY_NAME`. None means that one is not stored at all."""
    converters: Mapping[type, tuple[Convert, Convert]] | None = None
    """How to write and read each class that is not stored field by field."""

    def to_json(self, value: Any) -> Any:
        if self.converters and type(value) in self.converters:
            write, _read = self.converters[type(value)]
            return write(value)
        if is_dataclass(value):
            return self.fields_to_json(value)
        if isinstance(value, Mapping):
            return {key: self.to_json(part) for key, part in value.items()}
        if isinstance(value, frozenset):
            return sorted(value)
        if isinstance(value, tuple | list):
            return [self.to_json(part) for part in value]
        return value

    def fields_to_json(self, record: object, kind: type | None = None) -> Json:
        """Writes a dataclass, or only the fields of its base class `kind`."""
        saved = {}
        for name, key in self.keys_of(kind or type(record)).items():
            saved[key.name or name] = (key.write or self.to_json)(getattr(record, name))
        return saved

    def from_json(self, kind: type[Record], saved: Any, **unstored: object) -> Record:
        """Reads a dataclass. `unstored` gives fields that the format does not hold."""
        hints, values = _type_hints(kind), unstored
        for name, key in self.keys_of(kind).items():
            if key.is_added and (key.name or name) not in saved:
                continue
            part = saved[key.name or name]
            values[name] = key.read(part) if key.read else self._read(hints[name], part)
        return kind(**values)

    def keys_of(self, kind: Any) -> dict[str, Key]:
        """Gives the stored fields of a dataclass."""
        special = (self.keys or {}).get(kind, {})
        every = {field.name: special.get(field.name, BY_NAME) for field in fields(kind)}
        return {name: key for name, key in every.items() if key}

    def stamped(self, saved: Json) -> Json:
        return {"format_version": self.version, **saved}

    def write(self, path: Path, saved: Json) -> None:
        with replacing(path) as partial:
            partial.write_text(json.dumps(self.stamped(saved), indent=1), encoding="utf-8")

    def require_known(self, saved: Json, source: str) -> None:
        """Refuses a record that a later release wrote."""
        if saved["format_version"] > self.version:
            raise InputError("newer_format", path=source)

    @contextmanager
    def reading(self, text: str | bytes, source: object) -> Iterator[Json]:
        """Parses a record, and refuses it as damaged if the block cannot read it. `source` names it in refusals."""
        try:
            saved = json.loads(text)
            self.require_known(saved, str(source))
            yield saved
        except (ValueError, LookupError, TypeError, AttributeError, zlib.error) as error:
            if isinstance(error, InputError) and error.kind == "newer_format":
                raise
            raise DamagedRecordError("damaged_record", path=str(source)) from error

    def _read(self, kind: Any, saved: Any) -> Any:
        if kind in JSON_TYPES:
            if not isinstance(saved, JSON_TYPES[kind]):
                raise TypeError(f"A {kind.__name__} was expected.")
            return saved
        if self.converters and kind in self.converters:
            _write, read = self.converters[kind]
            return read(saved)
        if is_dataclass(kind):
            return self.from_json(kind, saved)  # type: ignore[arg-type]
        origin, parts = get_origin(kind), get_args(kind)
        if origin is UnionType:
            return self._read_either(parts, saved)
        if origin is Mapping:
            return {key: self._read(parts[1], part) for key, part in saved.items()}
        if origin in (tuple, list, frozenset):
            if not isinstance(saved, list | tuple):
                raise TypeError("A list was expected.")
            kinds = parts if origin is tuple and ... not in parts else [parts[0]] * len(saved)
            return origin(self._read(own, part) for own, part in zip(kinds, saved, strict=True))
        if kind in (Any, object):
            return saved
        assert issubclass(kind, Enum), kind
        return kind(saved)

    def _read_either(self, kinds: tuple[Any, ...], saved: Any) -> Any:
        """Takes the first kind that fits."""
        if saved is None and NoneType in kinds:
            return None
        *earlier, last = (kind for kind in kinds if kind is not NoneType)
        for kind in earlier:
            try:
                return self._read(kind, saved)
            except (KeyError, TypeError):
                continue
        return self._read(last, saved)
