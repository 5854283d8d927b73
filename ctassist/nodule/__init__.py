"""The nodule job: from a click to a signed report. Its names are imported on first use.

`segment_nodule` outlines and measures one nodule. Everything else works on a `Worksheet`, which is one CT with its
nodules: `add_nodule`, `find`, `accept`, `correct`, `describe`, `compare`, `sign` and `amend` change it,
`Worksheet.assessment` gives what a report says, and `write_results` and `read_results` keep it in a folder.
"""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

_NAMES = {
    "export.dicom": ["DICOM_NAMES", "write_dicom"],
    "export.folder": ["require_new_results", "write_results", "written_names"],
    "export.html_report": ["write_report"],
    "export.other_segs": ["adopt_seg"],
    "export.read_folder": [
        "ResultsState",
        "holding_results",
        "holds_results",
        "is_results_of",
        "read_results",
        "read_source",
        "results_state",
    ],
    "export.report_record": ["report_record"],
    "export.restore": ["restore_results"],
    "export.style": ["nodule_segment", "segment_of"],
    "export.table": ["nodule_rows", "write_table"],
    "export.text": ["findings_text"],
    "follow_up.interval": ["MAX_INTERVAL_DAYS"],
    "follow_up.matches": ["ONLY_CURRENT", "ONLY_PRIOR", "STATUSES", "FollowUp", "Match", "MatchStatus"],
    "guidelines": [
        "FORMS",
        "RISKS",
        "SETTINGS",
        "SEXES",
        "Category",
        "Change",
        "Conclusions",
        "ExamInputs",
        "Form",
        "NoduleInputs",
        "Risk",
        "Round",
        "Setting",
        "Sex",
        "Timeline",
    ],
    "measurement.appearance": ["TYPES", "NoduleType"],
    "measurement.axes": ["Axis"],
    "measurement.hints": ["HINTS", "Hint"],
    "measurement.measure": ["Measurements"],
    "lungs": ["Side"],
    "review.assessment": ["Assessment"],
    "review.candidates": ["CANDIDATE_STATES", "CandidateEntry", "CandidateList", "CandidateState", "SearchRecord"],
    "review.comparing": [
        "compare",
        "compared_nodules",
        "confirm",
        "confirm_all",
        "counterparts",
        "measure_in_retrospect",
        "prior_key_of",
        "remove_comparison",
        "require_pair",
        "set_counterpart",
        "set_interval",
        "set_unmatched",
    ],
    "review.copying": ["copy_worksheet", "has_same_voxels", "moved_mask"],
    "review.editing": [
        "add_nodule",
        "add_nodules",
        "adopt",
        "adopt_unlisted",
        "amend",
        "can_undo",
        "check_outline",
        "correct",
        "describe",
        "describe_exam",
        "key_of",
        "place_axis",
        "segment_all",
        "set_setting",
        "sign",
        "undo",
    ],
    "review.finding": [
        "BENIGN",
        "CONTRADICTION",
        "LOBES",
        "MAX_COMMENT",
        "Annotations",
        "AxisKind",
        "BenignFeature",
        "Finding",
        "Lobe",
    ],
    "review.key_image": ["LUNG_WINDOW_HU", "ring_radius_mm"],
    "review.locating": ["locate", "unlocated"],
    "review.records": ["ExamRecord", "NoduleRecord"],
    "review.searching": ["accept", "find", "find_in_both", "find_nodules", "reject", "reopen"],
    "review.signature": ["Review"],
    "review.worksheet": ["ScanWorksheet", "Worksheet"],
    "segmentation.correction": ["Correction", "Loosening", "adding", "looseness_of"],
    "segmentation.ct": ["Ct"],
    "segmentation.doubts": ["DOUBTS", "LIMITATIONS", "Doubt"],
    "segmentation.outliner": ["AlreadyListedError", "Outliner", "Request", "click_on"],
    "segmentation.region": ["checked_click"],
    "segmentation.segment": ["Nodule", "segment_nodule"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from ctassist.nodule.export.dicom import DICOM_NAMES, write_dicom
    from ctassist.nodule.export.folder import require_new_results, write_results, written_names
    from ctassist.nodule.export.html_report import write_report
    from ctassist.nodule.export.other_segs import adopt_seg
    from ctassist.nodule.export.read_folder import (
        ResultsState,
        holding_results,
        holds_results,
        is_results_of,
        read_results,
        read_source,
        results_state,
    )
    from ctassist.nodule.export.report_record import report_record
    from ctassist.nodule.export.restore import restore_results
    from ctassist.nodule.export.style import nodule_segment, segment_of
    from ctassist.nodule.export.table import nodule_rows, write_table
    from ctassist.nodule.export.text import findings_text
    from ctassist.nodule.follow_up.interval import MAX_INTERVAL_DAYS
    from ctassist.nodule.follow_up.matches import ONLY_CURRENT, ONLY_PRIOR, STATUSES, FollowUp, Match, MatchStatus
    from ctassist.nodule.guidelines import (
        FORMS,
        RISKS,
        SETTINGS,
        SEXES,
        Category,
        Change,
        Conclusions,
        ExamInputs,
        Form,
        NoduleInputs,
        Risk,
        Round,
        Setting,
        Sex,
        Timeline,
    )
    from ctassist.nodule.lungs import Side
    from ctassist.nodule.measurement.appearance import TYPES, NoduleType
    from ctassist.nodule.measurement.axes import Axis
    from ctassist.nodule.measurement.hints import HINTS, Hint
    from ctassist.nodule.measurement.measure import Measurements
    from ctassist.nodule.review.assessment import Assessment
    from ctassist.nodule.review.candidates import (
        CANDIDATE_STATES,
        CandidateEntry,
        CandidateList,
        CandidateState,
        SearchRecord,
    )
    from ctassist.nodule.review.comparing import (
        compare,
        compared_nodules,
        confirm,
        confirm_all,
        counterparts,
        measure_in_retrospect,
        prior_key_of,
        remove_comparison,
        require_pair,
        set_counterpart,
        set_interval,
        set_unmatched,
    )
    from ctassist.nodule.review.copying import copy_worksheet, has_same_voxels, moved_mask
    from ctassist.nodule.review.editing import (
        add_nodule,
        add_nodules,
        adopt,
        adopt_unlisted,
        amend,
        can_undo,
        check_outline,
        correct,
        describe,
        describe_exam,
        key_of,
        place_axis,
        segment_all,
        set_setting,
        sign,
        undo,
    )
    from ctassist.nodule.review.finding import (
        BENIGN,
        CONTRADICTION,
        LOBES,
        MAX_COMMENT,
        Annotations,
        AxisKind,
        BenignFeature,
        Finding,
        Lobe,
    )
    from ctassist.nodule.review.key_image import LUNG_WINDOW_HU, ring_radius_mm
    from ctassist.nodule.review.locating import locate, unlocated
    from ctassist.nodule.review.records import ExamRecord, NoduleRecord
    from ctassist.nodule.review.searching import accept, find, find_in_both, find_nodules, reject, reopen
    from ctassist.nodule.review.signature import Review
    from ctassist.nodule.review.worksheet import ScanWorksheet, Worksheet
    from ctassist.nodule.segmentation.correction import Correction, Loosening, adding, looseness_of
    from ctassist.nodule.segmentation.ct import Ct
    from ctassist.nodule.segmentation.doubts import DOUBTS, LIMITATIONS, Doubt
    from ctassist.nodule.segmentation.outliner import AlreadyListedError, Outliner, Request, click_on
    from ctassist.nodule.segmentation.region import checked_click
    from ctassist.nodule.segmentation.segment import Nodule, segment_nodule
else:
    __getattr__ = lazy_exports(__name__, _MODULES)
