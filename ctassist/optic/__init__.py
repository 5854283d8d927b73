"""The optic job: the organs at risk of a head CT. Its names are imported on first use."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

if TYPE_CHECKING:
    from ctassist.optic.contour import contour_optic
    from ctassist.optic.export.folder import write_contours
    from ctassist.optic.export.read_folder import read_contours
    from ctassist.optic.export.read_rtstruct import read_rtstruct
    from ctassist.optic.mr.registration import register_mr
    from ctassist.optic.redraw import place_chiasm
    from ctassist.optic.review.optic_contours import OpticContours
    from ctassist.optic.review.preferences import Preferences, load_preferences
else:
    __getattr__, __all__ = lazy_exports(__file__)
