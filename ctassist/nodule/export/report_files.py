"""Finding our measurement reports and their SEGs among DICOM files, and choosing the report that holds."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import SegmentationStorage

from ctassist.errors import InputError
from ctassist.files import REPLACED
from ctassist.io import read_scan
from ctassist.io.dicom import checksums, content
from ctassist.io.dicom.headers import is_dicom, parsing, read_header, text_of
from ctassist.io.dicom.structure_sets import items, series_uids
from ctassist.io.results_folder import PRIOR, digest
from ctassist.io.walking import walk
from ctassist.io.zips import located
from ctassist.nodule.export.versions import TITLES, Kind
from ctassist.nodule.review.records import FORMAT
from ctassist.nodule.review.signature import Signature
from ctassist.records import Json
from ctassist.scan import Scan

MAKER = "CTAssist"
OUR_SEG = f"{MAKER} {TITLES[Kind.SEG]}"
WITHOUT_PREDECESSORS = ("0.2.0", "0.3.0")
WITHOUT_RECORD = (*WITHOUT_PREDECESSORS, "0.4.0", "0.5.0")
OF_A_SEG = ("SOPInstanceUID", "SeriesNumber", "SeriesDescription", "ReferencedSeriesSequence", "SegmentSequence")
TAGS = [Tag(keyword) for keyword in ("Modality", "Manufacturer")]


@dataclass(frozen=True, eq=False)
class Instance:
    """A SEG of any program's, or a report of ours."""

    path: Path
    data: Dataset = field(repr=False)
    """Without pixels."""
    ct_series: frozenset[str]

    @property
    def uid(self) -> str:
        return text_of(self.data, "SOPInstanceUID")

    @property
    def number(self) -> int:
        stated = text_of(self.data, "SeriesNumber")
        return int(stated) if stated.isdecimal() else 0

    @property
    def title(self) -> str:
        return text_of(self.data, "SeriesDescription")

    @property
    def name(self) -> str:
        """What a user knows it by, in a database and in a folder."""
        return f"'{self.title}' (series {self.number}, file {self.path.name})"

    @property
    def labels(self) -> dict[int, str]:
        """A SEG's, by segment number. Number 0 is a label map's background."""
        segments = [each for each in items(self.data, "SegmentSequence") if each.SegmentNumber]
        return {int(each.SegmentNumber): text_of(each, "SegmentLabel") for each in segments}

    @property
    def is_of_other_job(self) -> bool:
        """Whether it is a SEG that CTAssist made of something else than nodules, such as the optic pathway."""
        return self.title.startswith(f"{MAKER} ") and not self.title.startswith(OUR_SEG)

    def require_of(self, series_uid: str, kind: str) -> None:
        if self.ct_series and series_uid not in self.ct_series:
            raise InputError(kind, name=self.name, series=min(self.ct_series))


@dataclass(frozen=True, eq=False)
class FoundReport(Instance):
    record: Json | None = field(repr=False)
    """None unless it has one, and that is as it was written."""
    checksum: str
    is_old: bool
    """Release 0.5.0 or earlier wrote it, without record or checksum."""
    signature: str
    """The same for all exports of one signed version, and empty for a draft."""
    time: datetime
    replaces: tuple[tuple[str, str], ...]
    """The series and instance UIDs of the reports before it, the latest first."""
    seg_uid: str

    @cached_property
    def is_intact(self) -> bool:
        """Whether its checksum fits all that it says."""
        with parsing(self.path):
            return bool(self.record) and checksums.agree(self.checksum, checksums.of_report(self.data), self.data)

    @property
    def release(self) -> str:
        return _release(self.data)

    def is_of(self, signature: Signature) -> bool:
        if self.record and self.record["review"] and signature.uid:
            return bool(self.record["review"]["uid"] == signature.uid)
        return self.uid in signature.restored_from or self.time.isoformat() == signature.time

    def follows(self, other: "FoundReport") -> bool:
        """The first releases named no predecessor, so only the time tells what replaced a report of theirs."""
        amended = [signature["uid"] for signature in self.record["superseded"]] if self.record else []
        if other.signature in amended or other.uid in (uid for _, uid in self.replaces):
            return True
        return other.release in WITHOUT_PREDECESSORS and other.time < self.time


def dicom_files_in(folder: Path) -> list[Path]:
    """Lists the SEGs and our reports in a folder tree, less those of its prior and those that were replaced."""
    found = walk(folder, lambda inner: inner.name in (PRIOR, REPLACED)) if located(folder).is_dir() else ()
    return [file for _, files in found for file in files if _kind(file)]


def key_of_files(files: Iterable[Path]) -> str:
    return hashlib.sha256("".join(sorted(map(digest, files))).encode()).hexdigest()


def read_reports(files: Iterable[Path]) -> list[FoundReport]:
    """Reads our reports. Any other file is passed over."""
    return [_read_report(file) for file in files if _kind(file) is Kind.SR]


def read_segs(files: Iterable[Path]) -> list[Instance]:
    segs = []
    for file in files:
        if _kind(file) is Kind.SEG:
            with parsing(file):
                data = read_header(file, [Tag(keyword) for keyword in OF_A_SEG])
                segs.append(Instance(file, data, series_uids(data)))
    return segs


def ct_among(folder: Path) -> Scan:
    """Reads the CT that a folder's reports were made on, if that lies there too."""
    series = {uid for report in read_reports(dicom_files_in(folder)) for uid in report.ct_series}
    if len(series) == 1:
        try:
            return read_scan(folder, series.pop())
        except InputError as error:
            raise InputError("which_ct") from error
    raise InputError("which_ct")


def holding_report(reports: Sequence[FoundReport], segs: Sequence[Instance]) -> tuple[FoundReport, list[str]]:
    """Chooses among the reports of one CT: the last signed amendment, or else the latest draft. Also gives remarks."""
    reports = list({each.uid: each for each in sorted(reports, key=_fullness)}.values())
    signed, drafts = [each for each in reports if each.signature], [each for each in reports if not each.signature]
    if not signed:
        _require_nothing_later(None, reports, segs)
        latest = max(drafts, key=lambda each: (each.time, each.is_intact))
        return latest, [f"This is the latest of {len(drafts)} drafts."] if len(drafts) > 1 else []
    replaced = {
        other.signature
        for other in signed
        for each in signed
        if each.signature != other.signature and each.follows(other)
    }
    by_fullness = sorted(signed, key=_fullness)
    last = {each.signature: each for each in by_fullness if each.signature not in replaced}
    if len(last) != 1:
        names = [f"{each.name}, signed {each.time:%Y-%m-%d %H:%M}" for each in last.values() or signed]
        raise InputError("forked_reports", names="; ".join(sorted(names)))
    (report,) = last.values()
    _require_nothing_later(report, reports, segs)
    later = [each for each in drafts if each.follows(report) or each.time > report.time]
    if not later:
        return report, []
    draft = max(later, key=lambda each: each.time)
    return report, [f"The signed report holds. A later draft, {draft.name}, was not opened."]


def _fullness(report: FoundReport) -> tuple[bool, bool, bool, str]:
    """Ranks the copies or exports of one signed version. The highest is opened."""
    return report.is_intact, bool(report.record), report.is_old, report.release


def _require_nothing_later(
    report: FoundReport | None, reports: Sequence[FoundReport], segs: Sequence[Instance]
) -> None:
    """Refuses if a draft or a SEG shows that a version was signed after `report`, or at all."""
    version = len(report.replaces) + 1 if report else 0
    known = {each.uid for each in reports} | {uid for each in reports if each.signature for _, uid in each.replaces}
    for draft in reports if report else ():
        if len(draft.replaces) > version and draft.replaces[0][1] not in known:
            raise InputError("missing_report", name=draft.name)
    for seg in segs:
        is_signed = (
            seg.title.startswith(OUR_SEG) and "draft" not in seg.title and seg.uid not in {r.seg_uid for r in reports}
        )
        if is_signed and seg.number > max(each.number if each.signature else each.number - 2 for each in reports):
            raise InputError("missing_report", name=seg.name)


def _kind(file: Path) -> Kind | None:
    try:
        with parsing(file):
            header = read_header(file, TAGS) if file.is_file() and is_dicom(file) else Dataset()
            modality, maker = text_of(header, "Modality"), text_of(header, "Manufacturer")
    except InputError:
        return None
    if modality == "SR" and maker.casefold() == MAKER.casefold():
        return Kind.SR
    return Kind.SEG if modality == "SEG" else None


def _read_report(file: Path) -> FoundReport:
    with parsing(file):
        data = read_header(file)
        if not content.children(data, "126010"):  # It is cut short before its measurements.
            raise InputError("unreadable", path=str(file))
        text, stated = content.value(data, "record"), content.value(data, checksums.CHECKSUM)
        of_record, _, of_report = stated.partition(" ")
        record = json.loads(text) if of_record == checksums.of_text(text) else None
        if record:
            FORMAT.require_known(record, str(file))
        segments = [item.ReferencedSOPSequence[0] for item in content.descendants(data, "121191")]
        return FoundReport(
            path=file,
            data=data,
            ct_series=_ct_series(data),
            record=record,
            checksum=of_report,
            is_old=not (text or stated) and _release(data) in WITHOUT_RECORD,
            signature=_signature(data, record),
            time=_time(data),
            replaces=_predecessors(data),
            seg_uid=str(segments[0].ReferencedSOPInstanceUID) if segments else "",
        )


def _release(data: Dataset) -> str:
    """Gives the release that wrote the object. Only 0.2.0 did not state it."""
    return text_of(data, "SoftwareVersions") or "0.2.0"


def _signature(data: Dataset, record: Json | None) -> str:
    """Since 0.4.0 a version's UID derives from its signature. Before, each export had its own, and the time tells."""
    if record:
        return str(record["review"]["uid"] or _time(data).isoformat()) if record["review"] else ""
    if not items(data, "VerifyingObserverSequence"):
        return ""
    return _time(data).isoformat() if _release(data) in WITHOUT_PREDECESSORS else text_of(data, "SOPInstanceUID")


def _time(data: Dataset) -> datetime:
    """Gives the time of signing, or a draft's time of export, which is in the local time of then."""
    for verifier in items(data, "VerifyingObserverSequence"):
        try:
            return datetime.strptime(text_of(verifier, "VerificationDateTime"), "%Y%m%d%H%M%S%z")
        except ValueError:
            break
    stated = text_of(data, "ContentDate") or "19800101", text_of(data, "ContentTime")[:6].ljust(6, "0")
    return datetime.strptime("".join(stated), "%Y%m%d%H%M%S").astimezone()


def _references(data: Dataset, keyword: str) -> list[tuple[Dataset, Dataset]]:
    return [
        (series, instance)
        for study in items(data, keyword)
        for series in items(study, "ReferencedSeriesSequence")
        for instance in items(series, "ReferencedSOPSequence")
    ]


def _ct_series(data: Dataset) -> frozenset[str]:
    evidence = _references(data, "CurrentRequestedProcedureEvidenceSequence")
    images = [series for series, instance in evidence if instance.ReferencedSOPClassUID != SegmentationStorage]
    return frozenset(str(series.SeriesInstanceUID) for series in images)


def _predecessors(data: Dataset) -> tuple[tuple[str, str], ...]:
    references = _references(data, "PredecessorDocumentsSequence")
    return tuple((str(series.SeriesInstanceUID), str(each.ReferencedSOPInstanceUID)) for series, each in references)
