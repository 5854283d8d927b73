"""Reading the content tree of a structured report."""

from collections.abc import Iterator

from pydicom import Dataset

from ctassist.io.dicom.structure_sets import items


def children(parent: Dataset, name: str) -> list[Dataset]:
    """Lists the content items right below one whose concept name has this code value."""
    return [item for item in items(parent, "ContentSequence") if _code(item, "ConceptNameCodeSequence") == name]


def descendants(parent: Dataset, name: str) -> Iterator[Dataset]:
    """Yields those at any depth, in the order of the report."""
    for item in items(parent, "ContentSequence"):
        if _code(item, "ConceptNameCodeSequence") == name:
            yield item
        yield from descendants(item, name)


def values(parent: Dataset, name: str) -> list[str]:
    """Gives the values of `descendants` as text. A code's is its code value."""
    return [_value(item) for item in descendants(parent, name)]


def value(parent: Dataset, *names: str) -> str:
    """Gives the first value that any of these names has, or empty text."""
    return next((found for name in names for found in values(parent, name)), "")


def _value(item: Dataset) -> str:
    if item.ValueType == "CODE":
        return _code(item, "ConceptCodeSequence")
    if item.ValueType == "NUM":
        return str(item.MeasuredValueSequence[0].NumericValue)
    keyword = {"TEXT": "TextValue", "UIDREF": "UID", "DATE": "Date", "PNAME": "PersonName"}[item.ValueType]
    return str(item.get(keyword) or "").replace("\r\n", "\n").strip()


def _code(item: Dataset, keyword: str) -> str:
    return next((str(code.get("CodeValue") or code.get("LongCodeValue")) for code in items(item, keyword)), "")
