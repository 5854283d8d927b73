"""The typed reader and writer, and the keys that each stored format has."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from enum import StrEnum
from typing import get_args, get_type_hints

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctassist import InputError
from ctassist.batch.commissioning import scored
from ctassist.batch.output import outcome, record, transfers
from ctassist.nodule import Measurements
from ctassist.nodule.guidelines import Round
from ctassist.nodule.measurement.size import Size
from ctassist.nodule.review import records as nodule_records
from ctassist.nodule.review.candidates import SearchRecord
from ctassist.nodule.segmentation.history import History
from ctassist.optic.review import record as optic_record
from ctassist.records import ADDED, Format, Key
from ctassist.scan import Mask
from support.stored import STORED


class Side(StrEnum):
    LEFT = "left"
    RIGHT = "right"


@dataclass(frozen=True)
class Dot:
    place_mm: tuple[float, float]


@dataclass(frozen=True)
class Word:
    text: str


@dataclass(frozen=True)
class Example:
    side: Side | None
    marks: tuple[Dot | Word, ...]
    names: Mapping[str, frozenset[str]]
    is_signed: bool = False
    count: int = 7
    remark: str = field(default="", compare=False)


FORMAT = Format(2, keys={Example: {"is_signed": Key("signed"), "count": ADDED, "remark": None}})
SAVED = {"side": "left", "marks": [{"text": "a"}, {"place_mm": [1, 2.5]}], "names": {"a": ["b", "c"]}, "signed": True}
NUMBERS = st.floats(allow_nan=False)


def read(saved, version=2):
    with FORMAT.reading(json.dumps({"format_version": version, **saved}), "example.json") as parsed:
        return FORMAT.from_json(Example, parsed)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    st.builds(
        Example,
        st.none() | st.sampled_from(Side),
        st.lists(st.builds(Dot, st.tuples(NUMBERS, NUMBERS)) | st.builds(Word, st.text())).map(tuple),
        st.dictionaries(st.text(), st.frozensets(st.text())),
        st.booleans(),
        st.integers(),
    )
)
def test_what_is_written_is_read_again(example):
    assert read(FORMAT.to_json(example)) == example


def test_a_key_that_an_earlier_version_lacks_has_its_default():
    example = read(SAVED, version=1)
    assert example == Example(Side.LEFT, (Word("a"), Dot((1, 2.5))), {"a": frozenset("bc")}, True, 7)
    assert example.side is Side.LEFT and FORMAT.to_json(example) == SAVED | {"count": 7}


@pytest.mark.parametrize(
    "saved",
    [
        {key: value for key, value in SAVED.items() if key != "signed"},
        SAVED | {"signed": None},
        SAVED | {"signed": "false"},
        SAVED | {"side": "middle"},
        SAVED | {"marks": [{"place_mm": [1, 2, 3]}]},
        SAVED | {"names": {"a": "bc"}},
        SAVED | {"names": []},
    ],
)
def test_a_damaged_record_is_refused_and_never_given_defaults(saved):
    with pytest.raises(InputError) as refusal:
        read(saved)
    assert (refusal.value.kind, refusal.value.values) == ("damaged_record", {"path": "example.json"})


def test_a_later_version_is_refused_as_that_whatever_it_holds():
    with pytest.raises(InputError) as refusal:
        read({}, version=3)
    assert refusal.value.kind == "newer_format"


def test_an_open_range_is_stored_as_plain_json():
    open_ended = Round(0, "solid", (Size(5, 4),), 50, volume_range_mm3=(40, math.inf))
    text = json.dumps(nodule_records.FORMAT.to_json(open_ended), allow_nan=False)
    assert nodule_records.FORMAT.from_json(Round, json.loads(text)) == open_ended


def keys_within(stored_format, kind):
    """The keys of a class, and of each that it holds."""
    if is_dataclass(kind) and kind is not Mask:
        keys, hints = stored_format.keys_of(kind), get_type_hints(kind)
        yield " ".join(sorted(key.name or name for name, key in keys.items()))
        parts = [hints[name] for name in keys]
    else:
        parts = get_args(kind)
    for part in parts:
        yield from keys_within(stored_format, part)


def stored_keys():
    nodule = (nodule_records.NoduleRecord, History, nodule_records.ExamRecord, SearchRecord, Measurements)
    formats = {
        "nodule": (nodule_records.FORMAT, nodule),
        "optic": (optic_record.FORMAT, [optic_record.OpticRecord]),
        "batch": (record.FORMAT, [record.BatchRecord]),
        "case": (outcome.FORMAT, [outcome.Outcome]),
        "transfers": (transfers.FORMAT, [transfers.Transfer]),
        "commissioning": (scored.FORMAT, [scored.Run]),
    }
    return {
        f"{name} {stored_format.version}": sorted({keys for kind in kinds for keys in keys_within(stored_format, kind)})
        for name, (stored_format, kinds) in formats.items()
    }


def test_each_version_keeps_its_keys():
    """A renamed field needs its `Key`. A new one needs `ADDED`, a new version, and that version's entry in the file."""
    pinned = json.loads((STORED / "keys.json").read_text(encoding="utf-8"))
    assert stored_keys().items() <= pinned.items()
