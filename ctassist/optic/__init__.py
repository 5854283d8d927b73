"""The optic job: the organs at risk of a head CT. Its names are imported on first use."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

_MODULES = {
    "DOUBTS": "doubts",
    "export_concerns": "review.concerns",
    "contour_optic": "contour",
    "drawing_contours": "contour",
    "cautions": "review.descriptions",
    "prv_text": "review.descriptions",
    "state_text": "review.descriptions",
    "Drawing": "review.drawing",
    "Drawn": "review.drawing",
    "OUTPUTS": "export.folder",
    "require_replaceable_contours": "export.folder",
    "write_contours": "export.folder",
    "pieces_of": "review.gaps",
    "MAX_MARGIN_MM": "review.margin",
    "checked_margin": "review.margin",
    "register_mr": "mr.registration",
    "registering_mr": "mr.registration",
    "prv_name": "review.names",
    "optic_tiles": "export.picture",
    "report_lines": "export.picture",
    "Preferences": "review.preferences",
    "load_preferences": "review.preferences",
    "Prv": "review.prv",
    "SOURCE": "export.read_folder",
    "Source": "export.read_folder",
    "stored_scan_key": "export.read_folder",
    "folder_key": "export.read_folder",
    "folder_state": "export.read_folder",
    "holds_contours": "export.read_folder",
    "read_contours": "export.read_folder",
    "read_rtstruct": "export.read_rtstruct",
    "read_source": "export.read_folder",
    "PrvRecord": "review.record",
    "Record": "review.record",
    "CheckedContour": "review.checked",
    "State": "review.checked",
    "added_segment": "review.segments",
    "drawn_prv_segment": "review.segments",
    "organ_segment": "review.segments",
    "prv_segment": "review.segments",
    "OpticContours": "review.structure_set",
    "ALL_STRUCTURES": "structures",
    "EYE": "structures",
    "CHIASM": "structures",
    "BY_NAME": "structures",
    "PATHWAY": "structures",
    "SOFT_WINDOW_HU": "structures",
    "Structure": "structures",
    "chosen_structures": "structures",
    "structure_named": "structures",
    "optic_rows": "export.table",
    "Host": "stages",
    "Mr": "request",
    "Request": "request",
    "place_chiasm": "redraw",
    "placing_chiasm": "redraw",
    "taken_from_mr": "redraw",
    "taking_from_mr": "redraw",
    "NOTICES": "doubts",
    "Margin": "review.margin",
    "MarginLike": "review.margin",
    "Rounding": "review.margin",
    "checked_rounding": "review.margin",
    "Origin": "review.record",
    "origin_text": "review.descriptions",
    "COMBINED": "structures",
    "EXPORTABLE": "structures",
    "GROUPS": "structures",
    "HIPPOCAMPI": "structures",
    "ORBITAL": "structures",
    "WITHHELD": "export.table",
    "read_mr": "mr.read",
    "Margins": "request",
    "alerts": "review.concerns",
    "drawn_anew": "review.drawing",
    "UnevenScan": "uneven",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from ctassist.io.source_file import Source as Source
    from ctassist.optic.contour import contour_optic as contour_optic
    from ctassist.optic.contour import drawing_contours as drawing_contours
    from ctassist.optic.doubts import DOUBTS as DOUBTS
    from ctassist.optic.doubts import NOTICES as NOTICES
    from ctassist.optic.export.folder import OUTPUTS as OUTPUTS
    from ctassist.optic.export.folder import require_replaceable_contours as require_replaceable_contours
    from ctassist.optic.export.folder import write_contours as write_contours
    from ctassist.optic.export.picture import optic_tiles as optic_tiles
    from ctassist.optic.export.picture import report_lines as report_lines
    from ctassist.optic.export.read_folder import SOURCE as SOURCE
    from ctassist.optic.export.read_folder import folder_key as folder_key
    from ctassist.optic.export.read_folder import folder_state as folder_state
    from ctassist.optic.export.read_folder import holds_contours as holds_contours
    from ctassist.optic.export.read_folder import read_contours as read_contours
    from ctassist.optic.export.read_folder import read_source as read_source
    from ctassist.optic.export.read_folder import stored_scan_key as stored_scan_key
    from ctassist.optic.export.read_rtstruct import read_rtstruct as read_rtstruct
    from ctassist.optic.export.table import WITHHELD as WITHHELD
    from ctassist.optic.export.table import optic_rows as optic_rows
    from ctassist.optic.mr.read import read_mr as read_mr
    from ctassist.optic.mr.registration import register_mr as register_mr
    from ctassist.optic.mr.registration import registering_mr as registering_mr
    from ctassist.optic.redraw import place_chiasm as place_chiasm
    from ctassist.optic.redraw import placing_chiasm as placing_chiasm
    from ctassist.optic.redraw import taken_from_mr as taken_from_mr
    from ctassist.optic.redraw import taking_from_mr as taking_from_mr
    from ctassist.optic.request import Margins as Margins
    from ctassist.optic.request import Mr as Mr
    from ctassist.optic.request import Request as Request
    from ctassist.optic.review.checked import CheckedContour as CheckedContour
    from ctassist.optic.review.checked import State as State
    from ctassist.optic.review.concerns import alerts as alerts
    from ctassist.optic.review.concerns import export_concerns as export_concerns
    from ctassist.optic.review.descriptions import cautions as cautions
    from ctassist.optic.review.descriptions import origin_text as origin_text
    from ctassist.optic.review.descriptions import prv_text as prv_text
    from ctassist.optic.review.descriptions import state_text as state_text
    from ctassist.optic.review.drawing import Drawing as Drawing
    from ctassist.optic.review.drawing import Drawn as Drawn
    from ctassist.optic.review.drawing import drawn_anew as drawn_anew
    from ctassist.optic.review.gaps import pieces_of as pieces_of
    from ctassist.optic.review.margin import MAX_MARGIN_MM as MAX_MARGIN_MM
    from ctassist.optic.review.margin import Margin as Margin
    from ctassist.optic.review.margin import MarginLike as MarginLike
    from ctassist.optic.review.margin import Rounding as Rounding
    from ctassist.optic.review.margin import checked_margin as checked_margin
    from ctassist.optic.review.margin import checked_rounding as checked_rounding
    from ctassist.optic.review.names import prv_name as prv_name
    from ctassist.optic.review.preferences import Preferences as Preferences
    from ctassist.optic.review.preferences import load_preferences as load_preferences
    from ctassist.optic.review.prv import Prv as Prv
    from ctassist.optic.review.record import Origin as Origin
    from ctassist.optic.review.record import PrvRecord as PrvRecord
    from ctassist.optic.review.record import Record as Record
    from ctassist.optic.review.segments import added_segment as added_segment
    from ctassist.optic.review.segments import drawn_prv_segment as drawn_prv_segment
    from ctassist.optic.review.segments import organ_segment as organ_segment
    from ctassist.optic.review.segments import prv_segment as prv_segment
    from ctassist.optic.review.structure_set import OpticContours as OpticContours
    from ctassist.optic.stages import Host as Host
    from ctassist.optic.structures import ALL_STRUCTURES as ALL_STRUCTURES
    from ctassist.optic.structures import BY_NAME as BY_NAME
    from ctassist.optic.structures import CHIASM as CHIASM
    from ctassist.optic.structures import COMBINED as COMBINED
    from ctassist.optic.structures import EXPORTABLE as EXPORTABLE
    from ctassist.optic.structures import EYE as EYE
    from ctassist.optic.structures import GROUPS as GROUPS
    from ctassist.optic.structures import HIPPOCAMPI as HIPPOCAMPI
    from ctassist.optic.structures import ORBITAL as ORBITAL
    from ctassist.optic.structures import PATHWAY as PATHWAY
    from ctassist.optic.structures import SOFT_WINDOW_HU as SOFT_WINDOW_HU
    from ctassist.optic.structures import Structure as Structure
    from ctassist.optic.structures import chosen_structures as chosen_structures
    from ctassist.optic.structures import structure_named as structure_named
    from ctassist.optic.uneven import UnevenScan as UnevenScan
else:
    __getattr__ = lazy_exports(__name__, _MODULES)
