"""The nodule job: from a click to a signed report. Its names are imported on first use.

`segment_nodule` outlines and measures one nodule. Everything else works on a `Worksheet`, which is one CT with its
nodules: `add_nodule`, `find`, `accept`, `correct`, `describe`, `compare`, `sign` and `amend` change it,
`Worksheet.assessment` gives what a report says, and `write_results` and `read_results` keep it in a folder.
"""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

if TYPE_CHECKING:
    from ctassist.nodule.export.folder import write_results
    from ctassist.nodule.export.other_segs import adopt_seg
    from ctassist.nodule.export.read_folder import read_results
    from ctassist.nodule.export.restore import restore_results
    from ctassist.nodule.export.text import findings_text
    from ctassist.nodule.follow_up.matches import Match
    from ctassist.nodule.measurement.axes import Axis
    from ctassist.nodule.measurement.measure import Measurements
    from ctassist.nodule.review.assessment import Assessment
    from ctassist.nodule.review.comparing import compare, confirm
    from ctassist.nodule.review.editing import (
        add_nodule,
        adopt,
        amend,
        check_outline,
        correct,
        describe,
        describe_exam,
        segment_all,
        set_setting,
        sign,
        undo,
    )
    from ctassist.nodule.review.finding import Finding
    from ctassist.nodule.review.locating import locate
    from ctassist.nodule.review.searching import accept, find, find_nodules, reject, reopen
    from ctassist.nodule.review.worksheet import ScanWorksheet, Worksheet
    from ctassist.nodule.segmentation.outliner import Outliner, Request
    from ctassist.nodule.segmentation.segment import Nodule, segment_nodule
else:
    __getattr__, __all__ = lazy_exports(__file__)
