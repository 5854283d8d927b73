"""The module's logic. It opens no dialog and works without the panel."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

import CTAssistLib
from ctassist import optic
from ctassist.errors import InputError
from ctassist.optic import OpticContours, Preferences
from ctassist.optic.contour import contouring_optic
from ctassist.optic.contouring.model import warm_up, weights_name
from ctassist.optic.export.read_folder import is_results_folder
from ctassist.optic.redraw import placing_chiasm, taking_from_mr
from ctassist.optic.request import OpticRequest
from ctassist.optic.review.checked import CheckedContour
from ctassist.optic.review.concerns import export_concerns
from ctassist.optic.review.margin import Margin, MarginLike
from ctassist.optic.review.prv import Prv
from ctassist.optic.stages import Host
from ctassist.optic.structures import HIPPOCAMPI, Organs, chosen_structures
from ctassist.worker.child import CancelledError
from ctassist.worker.job import Job
from CTAssistLib.logic import Done, WorkerLogic
from CTAssistLib.messages import translated
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.volumes import ijk_to_ras, local_grid, scan_near, world_slices
from CTAssistLib.watcher import SceneWatcher
from OpticNerveSegLib import display, folders, mr, store, structure_sets

TERMINOLOGY = Path(CTAssistLib.__file__).parent.parent / "Resources" / "Terminology" / "CTAssist.term.json"

PathLike = str | os.PathLike[str]


class OpticNerveSegLogic(WorkerLogic):
    """Contours, reviews and exports the organs at risk of a CT in the scene.

    `organs` is always as for `ctassist.contour_optic`: groups such as "pathway", "all", or TG-263 names.

    Example:
        >>> logic = OpticNerveSegLogic()
        >>> segmentationNode = logic.contourOptic(volumeNode, organs="all")
        >>> logic.setPrvMargin(segmentationNode, 3)
        >>> logic.exportRtstruct(segmentationNode, "rtstruct.dcm")
    """

    WARM_UP = warm_up
    NAME_WEIGHTS = weights_name

    def __init__(self) -> None:
        super().__init__()
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(TERMINOLOGY))
        self.remarks: list[str] = []
        """On what `openResults` opened last."""
        self._watcher = SceneWatcher(store.all_results, self._scene_changed)

    def contourOptic(
        self,
        volumeNode: Volume,
        organs: Organs = "pathway",
        preferences: Preferences | PathLike | None = None,
        dsrfOnly: bool = False,
        *,
        mrNode: Volume | None = None,
        chiasmAt: Sequence[float] | None = None,
        samePatient: bool = False,
    ) -> Segmentation:
        """Returns a new segmentation, whose segment IDs are the TG-263 names. `shortfalls` says what it lacks.

        `dsrfOnly` leaves the U-Net out. The others are as `mr`, `chiasm_at` and `same_patient` of `contour_optic`.
        """
        request = self._request(organs, dsrfOnly, mrNode is not None, chiasmAt)
        return self._wait_for(self._contouring(volumeNode, request, preferences, mrNode, samePatient), volumeNode)

    def startContouring(
        self,
        volumeNode: Volume,
        onDone: Done[Segmentation],
        organs: Organs = "pathway",
        preferences: Preferences | PathLike | None = None,
        dsrfOnly: bool = False,
        *,
        mrNode: Volume | None = None,
        chiasmAt: Sequence[float] | None = None,
        samePatient: bool = False,
        ifShown: bool = False,
    ) -> None:
        """As `contourOptic`, but returns at once; `onDone(segmentationNode, error)` gets one or the other.

        `ifShown` leaves out the organs that the scans do not reach, as "all" does.
        """
        request = self._request(organs, dsrfOnly, mrNode is not None, chiasmAt)
        request = replace(request, optional=frozenset(request.structures)) if ifShown else request
        self._start(self._contouring(volumeNode, request, preferences, mrNode, samePatient), volumeNode, onDone)

    def placeChiasm(
        self,
        segmentationNode: Segmentation,
        point: Sequence[float],
        replaceEdited: bool = False,
        dsrfOnly: bool = False,
    ) -> None:
        """Draws the chiasm anew round a world point, in RAS mm. The nerves and the PRVs follow.

        A nerve that was edited stays as it is, unless `replaceEdited`. So do the other organs and their reviews.
        """
        self._wait_for(self._placing(segmentationNode, point, replaceEdited, dsrfOnly), store.ct_of(segmentationNode))

    def startPlacingChiasm(
        self,
        segmentationNode: Segmentation,
        point: Sequence[float],
        onDone: Done[None],
        replaceEdited: bool = False,
        dsrfOnly: bool = False,
    ) -> None:
        job = self._placing(segmentationNode, point, replaceEdited, dsrfOnly)
        self._start(job, store.ct_of(segmentationNode), onDone)

    def takeFromMr(self, segmentationNode: Segmentation, mrNode: Volume, **options: Any) -> None:
        """Registers a T1, and takes the run's chiasm, brainstem and hippocampi from it. A refusal changes no contour.

        A chiasm that was clicked stays. So do edited structures, unless `replaceEdited=True`. `hippocampi=True` adds
        those. `preferences`, `samePatient` and `dsrfOnly` are as for `contourOptic`.
        """
        self._wait_for(self._taking_from_mr(segmentationNode, mrNode, **options), store.ct_of(segmentationNode))

    def startTakingFromMr(
        self, segmentationNode: Segmentation, mrNode: Volume, onDone: Done[None], **options: Any
    ) -> None:
        self._start(self._taking_from_mr(segmentationNode, mrNode, **options), store.ct_of(segmentationNode), onDone)

    def shortfalls(self, segmentationNode: Segmentation) -> list[str]:
        """Returns a line for each structure that was left empty, with what to do, and one for a refused MR."""
        return store.read_run(segmentationNode).shortfalls(translated)

    def segmentationNodes(self, volumeNode: Volume | None) -> list[Segmentation]:
        """Returns one for each run on this CT, oldest first."""
        return [run for run in store.all_runs() if store.ct_of(run) is volumeNode]

    def structureSet(self, segmentationNode: Segmentation) -> OpticContours:
        """Returns a run as it is now, in the form that `ctassist.contour_optic` returns."""
        return store.read_run(segmentationNode)

    def contours(self, segmentationNode: Segmentation) -> list[CheckedContour]:
        """Returns the structures and their checks, as the masks are now."""
        return list(store.read_run(segmentationNode).structures)

    def markReviewed(self, segmentationNode: Segmentation, reviewer: str | None, organs: Organs = "all") -> None:
        """Marks structures as reviewed, until their next edit. None withdraws the reviews."""
        store.write_reviews(segmentationNode, store.read_run(segmentationNode).reviewed_by(reviewer, organs))
        self.changed.emit()

    def setExported(self, segmentationNode: Segmentation, segmentId: str, exported: bool) -> None:
        """Chooses whether exports hold an organ with its PRV, or a segment that the user added. At first all are."""
        record = store.read_record(segmentationNode)
        left_out = record.left_out - {segmentId} if exported else record.left_out | {segmentId}
        store.write_record(segmentationNode, replace(record, left_out=left_out))
        self.changed.emit()

    def prvMargin(self, segmentationNode: Segmentation, organs: Organs = "pathway") -> Margin | None:
        """Returns the margin of the first of these organs that has a PRV."""
        margins_mm = store.read_run(segmentationNode).margins_mm
        return next((margins_mm[s.name] for s in chosen_structures(organs) if s.name in margins_mm), None)

    def setPrvMargin(
        self,
        segmentationNode: Segmentation,
        margin_mm: MarginLike | None,
        organs: Organs = "pathway",
        preferences: Preferences | PathLike | None = None,
    ) -> list[Prv]:
        """Builds these organs' PRVs anew, also any that were painted, and returns all PRVs. None removes them.

        The margin is one number, or three: left-right, front-back and up-down.
        """
        contours = store.read_run(segmentationNode).with_prvs(margin_mm, organs, optic.load_preferences(preferences))
        self._write_prvs(segmentationNode, contours)
        return list(contours.prvs.values())

    def setPrvRounding(self, segmentationNode: Segmentation, rounding: str) -> None:
        """Rounds the run's margins "outward" or to the "nearest" slice. Painted PRVs stay as they are."""
        self._write_prvs(segmentationNode, store.read_run(segmentationNode).with_rounding(rounding))

    def setCombined(
        self, segmentationNode: Segmentation, combined: bool, preferences: Preferences | PathLike | None = None
    ) -> None:
        """Chooses whether exports also hold the nerves and the chiasm as one structure, with its own PRV."""
        contours = store.read_run(segmentationNode).with_combined(combined, optic.load_preferences(preferences))
        self._write_prvs(segmentationNode, contours)

    def savePreferences(self, segmentationNode: Segmentation, path: PathLike) -> None:
        """Saves a run's names, colours and margins as a site's. The file keeps what it says of other organs."""
        earlier = None
        with contextlib.suppress(InputError):
            earlier = optic.load_preferences(path)
        store.read_run(segmentationNode).preferences(earlier).save(path)

    def registerMr(self, segmentationNode: Segmentation, mrNode: Volume) -> slicer.vtkMRMLLinearTransformNode:
        """Registers an MR rigidly to the run's CT, and returns the transform that it puts the MR under."""
        return self._wait_for(mr.registering(segmentationNode, mrNode), store.ct_of(segmentationNode))

    def startRegisteringMr(
        self, segmentationNode: Segmentation, mrNode: Volume, onDone: Done[slicer.vtkMRMLLinearTransformNode]
    ) -> None:
        self._start(mr.registering(segmentationNode, mrNode), store.ct_of(segmentationNode), onDone)

    def exportConcerns(self, segmentationNode: Segmentation) -> list[str]:
        """Returns a line for whatever is broken, empty or unreviewed. The panel asks about these before it exports."""
        return export_concerns(store.read_run(segmentationNode), translated)

    def exportRtstruct(
        self, segmentationNode: Segmentation, path: PathLike, addTo: PathLike | None = None
    ) -> list[str]:
        """Writes the organs, the user's own segments and the PRVs. Returns the names that they got.

        With `addTo`, the file is a copy of that structure set with these added.
        """
        return folders.with_dicom(segmentationNode).write_rtstruct(path, add_to=addTo)

    def exportSeg(self, segmentationNode: Segmentation, path: PathLike) -> None:
        """Writes the same structures as a DICOM Segmentation."""
        folders.with_dicom(segmentationNode).write_seg(path)

    def saveSegmentation(self, segmentationNode: Segmentation, path: PathLike) -> None:
        """Writes the same structures as one .seg.nrrd. Like Slicer's own, it leaves out the CT's parent transform."""
        store.read_run(segmentationNode).write_seg_nrrd(path, local_grid(store.ct_of(segmentationNode)))

    def openResults(self, folder: PathLike, volumeNode: Volume | None = None) -> Segmentation:
        """Opens a results folder, an RTSTRUCT of CTAssist's, or the latest one in a folder.

        Without `volumeNode`, its CT is found in the scene or else loaded. `remarks` then says what to know of the file.
        """
        if is_results_folder(Path(folder)):
            run, self.remarks = folders.open_results(Path(folder), volumeNode), []
        else:
            run, self.remarks = structure_sets.open_structure_set(Path(folder), volumeNode)
        self._watcher.watch()
        self.changed.emit()
        return run

    def saveResults(self, segmentationNode: Segmentation, folder: PathLike | None = None) -> list[str]:
        """Writes a results folder, by default the one that the run came from or was last saved to. Returns remarks."""
        return folders.save_results(segmentationNode, None if folder is None else Path(folder))

    def showOnly(self, segmentationNode: Segmentation | None, withUncertainty: bool = False) -> None:
        """Hides the other runs, whose outlines would look like this one's."""
        display.show_only(segmentationNode, withUncertainty)

    def close(self) -> None:
        self._watcher.close()
        super().close()

    def _request(
        self, organs: Organs, dsrf_only: bool, has_mr: bool = False, chiasm_at: Sequence[float] | None = None
    ) -> OpticRequest:
        return OpticRequest.of(organs, has_mr=has_mr, chiasm_at=chiasm_at, weights=self.weights, dsrf_only=dsrf_only)

    def _host(self, volume: Volume, on_registered: Callable[[np.ndarray], None] = lambda mr_to_ct: None) -> Host:
        return Host(partial(scan_near, volume), self.progressed.emit, on_registered, store.unbent_slices(volume))

    def _contouring(
        self,
        volume: Volume,
        request: OpticRequest,
        preferences: Preferences | PathLike | None,
        mr_node: Volume | None,
        same_patient: bool,
    ) -> Job[Segmentation]:
        scan = scan_near(volume, local_grid(volume).box)
        preferences = optic.load_preferences(preferences)
        given = None if mr_node is None else mr.as_input(mr_node, volume, same_patient)
        registrations: list[np.ndarray] = []
        host, slices = self._host(volume, registrations.append), world_slices(volume, rigid_only=False)
        run = store.add_run(volume, (yield from contouring_optic(scan, request, preferences, given, host, slices)))
        # An MR that is too thick to contour on can still be looked at, and clicked on.
        if given and registrations and mr_node and mr_node.GetScene():
            mr.fuse(run, mr_node, registrations[0] @ ijk_to_ras(given.scan.grid))
        self._watcher.watch()
        return run

    def _placing(self, run: Segmentation, point: Sequence[float], replace_edited: bool, dsrf_only: bool) -> Job[None]:
        options, host = self._request("pathway", dsrf_only), self._host(store.ct_of(run))
        contours = yield from placing_chiasm(partial(_read_again, run), point, options, replace_edited, host)
        store.write_redrawn(run, contours)
        self._watcher.watch()

    def _taking_from_mr(
        self,
        run: Segmentation,
        mr_node: Volume,
        *,
        hippocampi: bool = False,
        replaceEdited: bool = False,
        preferences: Preferences | PathLike | None = None,
        samePatient: bool = False,
        dsrfOnly: bool = False,
    ) -> Job[None]:
        given = mr.as_input(mr_node, store.ct_of(run), samePatient)
        preferences = optic.load_preferences(preferences)
        options = OpticRequest(HIPPOCAMPI if hippocampi else (), weights=self.weights, dsrf_only=dsrfOnly)

        def registered(mr_to_ct: np.ndarray) -> None:
            mr.fuse(run, mr_node, mr_to_ct @ ijk_to_ras(given.scan.grid))

        host, read = self._host(store.ct_of(run), registered), partial(_read_again, run)
        store.write_redrawn(run, (yield from taking_from_mr(read, given, options, replaceEdited, preferences, host)))
        self._watcher.watch()

    def _write_prvs(self, run: Segmentation, contours: OpticContours) -> None:
        store.write_prvs(run, contours)
        self._watcher.watch()
        self.changed.emit()

    def _scene_changed(self) -> None:
        """Lets PRVs and modelled stretches follow the edits to their organs."""
        for run in store.all_runs():
            if store.segmentations_of(run) == [run]:
                continue
            with contextlib.suppress(InputError):  # The panel reports a record that cannot be read.
                contours = store.read_run(run)
                store.write_modelled(run, contours)
                updated = contours.with_prvs_updated()
                if updated is not contours:
                    store.write_prvs(run, updated)
        self.changed.emit()


def _read_again(run: Segmentation) -> OpticContours:
    if run.GetScene() is None:
        raise CancelledError(_("The contours were removed."))
    return store.read_with_uncertainty(run)
