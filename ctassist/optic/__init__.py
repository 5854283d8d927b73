"""The optic job: nerves, chiasm, eyes and lenses from a head CT. Its names are imported on first use."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

_MODULES = {
    "DOUBTS": "checks",
    "export_concerns": "concerns",
    "contour_optic": "contour",
    "contouring": "contour",
    "cautions": "descriptions",
    "prv_text": "descriptions",
    "state_text": "descriptions",
    "Drawing": "drawing",
    "Drawn": "drawing",
    "OUTPUTS": "folder",
    "require_replaceable_contours": "folder",
    "write_contours": "folder",
    "pieces_of": "gaps",
    "MAX_MARGIN_MM": "margin",
    "checked_margin": "margin",
    "register_mr": "mr",
    "registering_mr": "mr",
    "prv_name": "names",
    "optic_tiles": "picture",
    "report_lines": "picture",
    "Preferences": "preferences",
    "load_preferences": "preferences",
    "Prv": "prv",
    "SOURCE": "read_folder",
    "Source": "read_folder",
    "stored_scan_key": "read_folder",
    "folder_key": "read_folder",
    "folder_state": "read_folder",
    "holds_contours": "read_folder",
    "read_contours": "read_folder",
    "read_source": "read_folder",
    "PrvRecord": "record",
    "Record": "record",
    "CheckedContour": "review",
    "State": "review",
    "added_segment": "segments",
    "drawn_prv_segment": "segments",
    "organ_segment": "segments",
    "prv_segment": "segments",
    "OpticContours": "structure_set",
    "ALL_STRUCTURES": "structures",
    "EYE": "structures",
    "CHIASM": "structures",
    "BY_NAME": "structures",
    "PATHWAY": "structures",
    "SOFT_WINDOW_HU": "structures",
    "Structure": "structures",
    "chosen_structures": "structures",
    "structure_named": "structures",
    "optic_rows": "table",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from ctassist.io.source_file import Source as Source
    from ctassist.optic.checks import DOUBTS as DOUBTS
    from ctassist.optic.concerns import export_concerns as export_concerns
    from ctassist.optic.contour import contour_optic as contour_optic
    from ctassist.optic.contour import contouring as contouring
    from ctassist.optic.descriptions import cautions as cautions
    from ctassist.optic.descriptions import prv_text as prv_text
    from ctassist.optic.descriptions import state_text as state_text
    from ctassist.optic.drawing import Drawing as Drawing
    from ctassist.optic.drawing import Drawn as Drawn
    from ctassist.optic.folder import OUTPUTS as OUTPUTS
    from ctassist.optic.folder import require_replaceable_contours as require_replaceable_contours
    from ctassist.optic.folder import write_contours as write_contours
    from ctassist.optic.gaps import pieces_of as pieces_of
    from ctassist.optic.margin import MAX_MARGIN_MM as MAX_MARGIN_MM
    from ctassist.optic.margin import checked_margin as checked_margin
    from ctassist.optic.mr import register_mr as register_mr
    from ctassist.optic.mr import registering_mr as registering_mr
    from ctassist.optic.names import prv_name as prv_name
    from ctassist.optic.picture import optic_tiles as optic_tiles
    from ctassist.optic.picture import report_lines as report_lines
    from ctassist.optic.preferences import Preferences as Preferences
    from ctassist.optic.preferences import load_preferences as load_preferences
    from ctassist.optic.prv import Prv as Prv
    from ctassist.optic.read_folder import SOURCE as SOURCE
    from ctassist.optic.read_folder import folder_key as folder_key
    from ctassist.optic.read_folder import folder_state as folder_state
    from ctassist.optic.read_folder import holds_contours as holds_contours
    from ctassist.optic.read_folder import read_contours as read_contours
    from ctassist.optic.read_folder import read_source as read_source
    from ctassist.optic.read_folder import stored_scan_key as stored_scan_key
    from ctassist.optic.record import PrvRecord as PrvRecord
    from ctassist.optic.record import Record as Record
    from ctassist.optic.review import CheckedContour as CheckedContour
    from ctassist.optic.review import State as State
    from ctassist.optic.segments import added_segment as added_segment
    from ctassist.optic.segments import drawn_prv_segment as drawn_prv_segment
    from ctassist.optic.segments import organ_segment as organ_segment
    from ctassist.optic.segments import prv_segment as prv_segment
    from ctassist.optic.structure_set import OpticContours as OpticContours
    from ctassist.optic.structures import ALL_STRUCTURES as ALL_STRUCTURES
    from ctassist.optic.structures import BY_NAME as BY_NAME
    from ctassist.optic.structures import CHIASM as CHIASM
    from ctassist.optic.structures import EYE as EYE
    from ctassist.optic.structures import PATHWAY as PATHWAY
    from ctassist.optic.structures import SOFT_WINDOW_HU as SOFT_WINDOW_HU
    from ctassist.optic.structures import Structure as Structure
    from ctassist.optic.structures import chosen_structures as chosen_structures
    from ctassist.optic.structures import structure_named as structure_named
    from ctassist.optic.table import optic_rows as optic_rows
else:
    __getattr__ = lazy_exports(__name__, _MODULES)
