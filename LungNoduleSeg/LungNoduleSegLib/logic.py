"""The module's logic. It runs the engine's jobs on the scene's worksheets, opens no dialog, and needs no panel."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ctassist import nodule as engine
from ctassist.errors import InputError
from ctassist.nodule import Assessment, Match, Request
from ctassist.nodule.review.candidates import ListedCandidate
from ctassist.nodule.review.comparing import (
    compared_nodules,
    measure_in_retrospect,
    remove_comparison,
    set_counterpart,
    set_unmatched,
)
from ctassist.nodule.review.editing import place_axis
from ctassist.nodule.review.searching import find_in_both
from ctassist.nodule.review.suggestions import Suggestion, confirm_suggestion
from ctassist.nodule.segmentation.correction import Loosening, adding
from ctassist.nodule.segmentation.outliner import AlreadyListedError, click_on
from ctassist.worker.job import Job
from CTAssistLib.logic import Done
from CTAssistLib.segments import clear_editor_history, read_mask
from CTAssistLib.sources import identity_of
from LungNoduleSegLib import archive, folders
from LungNoduleSegLib.filing import FilingLogic, PathLike
from LungNoduleSegLib.records import ADOPTED_ATTRIBUTE
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.worksheet import (
    SceneWorksheet,
    Segmentation,
    Volume,
    find_segmentation,
    worksheet_of,
)

Coordinates = Sequence[float]


class LungNoduleSegLogic(FilingLogic):
    """Points are world RAS mm. A method that waits for the network has a twin, `start...`, that returns at once.

    Example:
        >>> logic = LungNoduleSegLogic()
        >>> nodule = logic.segmentNodule(volumeNode, (-56.2, -86.4, -115.0))
        >>> logic.describe(nodule, type="solid")
        >>> logic.markReviewed(volumeNode, "Your Name")
        >>> logic.exportReport(volumeNode, "report.html")
    """

    # Reading. None of this changes the scene.

    def nodules(self, volumeNode: Volume | None) -> list[SceneNodule]:
        """Lists the CT's nodules by number, measured as their masks are now."""
        if find_segmentation(volumeNode) is None:
            return []
        worksheet = worksheet_of(volumeNode)
        records = worksheet.records()
        return [SceneNodule.of(worksheet, key) for key in sorted(records, key=lambda key: records[key].number)]

    def study(self, volumeNode: Volume | None) -> Assessment:
        """Gives everything that a report says: the findings, their changes and the signature."""
        if find_segmentation(volumeNode) is None:
            return Assessment(identity_of(volumeNode), ())
        return worksheet_of(volumeNode).assessment()

    def candidates(self, volumeNode: Volume | None) -> list[ListedCandidate]:
        """Lists the candidates of the CT's search, best first, whatever their `state`."""
        found = self.study(volumeNode).candidates
        return list(found.listed) if found else []

    def segmentationNode(self, volumeNode: Volume | None) -> Segmentation | None:
        return find_segmentation(volumeNode)

    def priorNode(self, volumeNode: Volume | None) -> Volume | None:
        return worksheet_of(volumeNode).prior_volume() if find_segmentation(volumeNode) else None

    # Adding and deleting.

    def segmentNodule(
        self,
        volumeNode: Volume,
        click_mm: Coordinates | None = None,
        force: bool = False,
        diameter: Sequence[Coordinates] | None = None,
    ) -> SceneNodule:
        """Adds the nodule at a click, or between the two ends of its longest `diameter`, and returns it.

        A nodule that is listed already is returned, and not added twice. Raises `ctassist.NoNoduleError` if the
        network sees none there, unless `force` is set.
        """
        return self._wait_for(self._add(volumeNode, Request(click_mm, diameter_mm=diameter), force), volumeNode)

    def startNodule(
        self,
        volumeNode: Volume,
        click_mm: Coordinates | None,
        onDone: Done[SceneNodule],
        force: bool = False,
        diameter: Sequence[Coordinates] | None = None,
    ) -> None:
        self._start(self._add(volumeNode, Request(click_mm, diameter_mm=diameter), force), volumeNode, onDone)

    def adoptSegment(self, volumeNode: Volume, segmentationNode: Segmentation, segmentId: str) -> SceneNodule:
        """Lists a segment that was drawn by hand as a nodule. One in another segmentation is copied."""
        worksheet = worksheet_of(volumeNode)
        archive.require_drawn_on(segmentationNode, volumeNode)
        key = engine.adopt(worksheet, read_mask(volumeNode, segmentationNode, segmentId))
        if segmentationNode is worksheet.require_node():
            segmentationNode.GetSegmentation().RemoveSegment(segmentId)
            clear_editor_history(segmentationNode)
        else:
            segmentationNode.SetAttribute(ADOPTED_ATTRIBUTE + segmentId, key)
        self.update()
        return SceneNodule.of(worksheet, key)

    def adoptDicomSegment(self, volumeNode: Volume, path: PathLike, number: int) -> SceneNodule:
        """Lists the segment with this number of another program's DICOM SEG as a nodule."""
        key = archive.adopt(worksheet_of(volumeNode), Path(path), number)
        self.update()
        return SceneNodule.of(worksheet_of(volumeNode), key)

    def removeNodule(self, nodule: SceneNodule) -> None:
        worksheet_of(nodule.volumeNode).remove(nodule.segmentId)
        self.update()

    def restoreNodule(self, volumeNode: Volume) -> SceneNodule:
        """Brings back the nodule that `removeNodule` deleted last, with its annotations and corrections."""
        worksheet = worksheet_of(volumeNode)
        key = worksheet.restore()
        self.update()
        return SceneNodule.of(worksheet, key)

    # Searching.

    def findNodules(
        self, volumeNode: Volume, priorNode: Volume | None = None, weights: PathLike | None = None
    ) -> list[ListedCandidate]:
        """Searches the chest, and returns the candidates that wait for a decision, best first.

        The prior, by default the one that the CT was compared with, is searched too unless it is signed off.
        `weights` are other weights for the search. An empty list does not mean that the CT has no nodules.
        """
        return self._wait_for(self._find(volumeNode, priorNode, weights), volumeNode)

    def startFinding(
        self,
        volumeNode: Volume,
        onDone: Done[list[ListedCandidate]],
        priorNode: Volume | None = None,
        weights: PathLike | None = None,
    ) -> None:
        self._start(self._find(volumeNode, priorNode, weights), volumeNode, onDone)

    def acceptCandidate(self, volumeNode: Volume, number: int) -> SceneNodule:
        """Outlines a candidate as a click on it would, also where the network sees no nodule, and returns it."""
        return self._wait_for(self._accept(volumeNode, number), volumeNode)

    def startAccepting(self, volumeNode: Volume, number: int, onDone: Done[SceneNodule]) -> None:
        self._start(self._accept(volumeNode, number), volumeNode, onDone)

    def rejectCandidate(self, volumeNode: Volume, number: int) -> Assessment:
        return self._edit_exam(engine.reject, volumeNode, number)

    def reopenCandidate(self, volumeNode: Volume, number: int) -> Assessment:
        """Makes a candidate unreviewed again. If accepting it added a nodule, that is deleted."""
        return self._edit_exam(engine.reopen, volumeNode, number)

    # Correcting and describing.

    def include(self, nodule: SceneNodule, point_mm: Coordinates) -> SceneNodule:
        """Outlines the nodule again with this point in it."""
        return self._wait_for(self._click(nodule, point_mm, True), nodule.volumeNode)

    def exclude(self, nodule: SceneNodule, point_mm: Coordinates) -> SceneNodule:
        """Outlines the nodule again without this point."""
        return self._wait_for(self._click(nodule, point_mm, False), nodule.volumeNode)

    def startClick(self, nodule: SceneNodule, point_mm: Coordinates, include: bool, onDone: Done[SceneNodule]) -> None:
        self._start(self._click(nodule, point_mm, include), nodule.volumeNode, onDone)

    def setLooseness(self, nodule: SceneNodule, looseness: float) -> SceneNodule:
        """Sets it from -1, which halves the network's volume, to 1, which about doubles it."""
        return self._wait_for(self._run(engine.correct, nodule, adding(Loosening(looseness))), nodule.volumeNode)

    def startLoosening(self, nodule: SceneNodule, looseness: float, onDone: Done[SceneNodule]) -> None:
        self._start(self._run(engine.correct, nodule, adding(Loosening(looseness))), nodule.volumeNode, onDone)

    def undo(self, nodule: SceneNodule) -> SceneNodule:
        """Takes back the last click, slider move, dragged axis, or visit to Segment Editor."""
        return self._wait_for(self._run(engine.undo, nodule), nodule.volumeNode)

    def startUndoing(self, nodule: SceneNodule, onDone: Done[SceneNodule]) -> None:
        self._start(self._run(engine.undo, nodule), nodule.volumeNode, onDone)

    def describe(self, nodule: SceneNodule, **annotations: Any) -> SceneNodule:
        """Sets any of `type`, `lobe`, `side`, `benign`, `comment`, `spiculated`, `form` and the two categories."""
        return self._edit(engine.describe, nodule, **annotations)

    def confirmSuggestion(self, volumeNode: Volume, nodule: SceneNodule | None, suggestion: Suggestion) -> Assessment:
        """Settles a nodule's suggested type, lobe and match. `nodule` is None for one that only the prior has."""
        return self._edit_exam(confirm_suggestion, volumeNode, nodule.segmentId if nodule else None, suggestion)

    def locateNodules(self, volumeNode: Volume) -> Assessment:
        """Waits for the suggested lobes and the hint at the pleura. Otherwise they follow a click by a moment."""
        self._wait_for(engine.locate(worksheet_of(volumeNode)), volumeNode)
        return self.study(volumeNode)

    def checkOutline(self, nodule: SceneNodule, checked: bool = True) -> SceneNodule:
        """Notes that the reader has checked the mask, which settles the doubts about its outline until it changes."""
        return self._edit(engine.check_outline, nodule, checked)

    def setAxis(self, nodule: SceneNodule, kind: str, ends_mm: Sequence[Coordinates] | None) -> SceneNodule:
        """Places 'long', 'short', 'solid-long' or 'solid-short' by hand, until the mask changes. None resets it."""
        return self._edit(place_axis, nodule, kind, ends_mm)

    def setSetting(self, volumeNode: Volume, setting: str | None) -> Assessment:
        """Chooses the guideline: 'incidental' for Fleischner, 'screening' for Lung-RADS, 'bts', or None."""
        worksheet_of(volumeNode).has_presumed_setting = False
        return self._edit_exam(engine.set_setting, volumeNode, setting)

    def presumeSetting(self, volumeNode: Volume, setting: str) -> None:
        """Gives a guideline to a CT that has no results yet. A prior's guideline replaces it on comparing."""
        if find_segmentation(volumeNode) is None:
            self.setSetting(volumeNode, setting)
            worksheet_of(volumeNode).has_presumed_setting = True

    def describeExam(self, volumeNode: Volume, **inputs: Any) -> Assessment:
        """Sets any fields of `ExamInputs`, such as `risk`, `age_years` or `recommendation`."""
        return self._edit_exam(engine.describe_exam, volumeNode, **inputs)

    # Comparing.

    def compare(
        self, volumeNode: Volume, priorNode: Volume, intervalDays: float | None = None, samePatient: bool = False
    ) -> Assessment:
        """Proposes each nodule's counterpart, and adds those that were not listed yet to their CT.

        A prior that has been signed stays as it is: such a counterpart is measured into the comparison.
        """
        return self._wait_for(self._compare(volumeNode, priorNode, intervalDays, samePatient), volumeNode)

    def startComparing(
        self,
        volumeNode: Volume,
        priorNode: Volume,
        intervalDays: float | None,
        samePatient: bool,
        onDone: Done[Assessment],
    ) -> None:
        self._start(self._compare(volumeNode, priorNode, intervalDays, samePatient), volumeNode, onDone)

    def confirm(self, volumeNode: Volume, match: Match) -> Assessment:
        """Confirms one of `study(volumeNode).follow_up.links`."""
        return self._edit_exam(engine.confirm, volumeNode, match)

    def setCounterpart(self, nodule: SceneNodule, counterpart: SceneNodule | str) -> Assessment:
        """Confirms a nodule of the prior CT as its counterpart, or that it is 'new' or 'outside-prior'."""
        if isinstance(counterpart, str):
            return self._edit_exam(set_unmatched, nodule.volumeNode, nodule.segmentId, counterpart)
        if counterpart.volumeNode is not self.priorNode(nodule.volumeNode):
            raise InputError("no_comparison")
        return self._edit_exam(set_counterpart, nodule.volumeNode, nodule.segmentId, counterpart.segmentId)

    def measureInRetrospect(self, nodule: SceneNodule, point_mm: Coordinates | None = None) -> SceneNodule:
        """Outlines its counterpart where the network saw none: at a point of the prior, or at its registered place."""
        return self._wait_for(self._run(measure_in_retrospect, nodule, point_mm), nodule.volumeNode)

    def startMeasuringInRetrospect(self, nodule: SceneNodule, onDone: Done[SceneNodule]) -> None:
        self._start(self._run(measure_in_retrospect, nodule), nodule.volumeNode, onDone)

    def removeComparison(self, volumeNode: Volume) -> Assessment:
        return self._edit_exam(remove_comparison, volumeNode)

    # Signing.

    def markReviewed(self, volumeNode: Volume, name: str, organisation: str = "") -> Assessment:
        """Signs the results; with no nodules, that the CT shows none. Any later edit starts an amendment.

        It is refused while a candidate or a match waits for the reader, for a scan without lungs, and for a
        screening exam without a category.
        """
        return self._edit_exam(engine.sign, volumeNode, name, organisation)

    def amend(self, volumeNode: Volume) -> Assessment:
        """Makes signed results a draft that amends them, on the prior as that is now. The signature is kept."""
        return self._edit_exam(engine.amend, volumeNode)

    def _add(self, volume: Volume, request: Request, force: bool) -> Job[SceneNodule]:
        worksheet = worksheet_of(volume)
        try:
            key = yield from engine.add_nodule(worksheet, self._outliner(), request, force)
        except AlreadyListedError as error:
            key = str(error.values["key"])
        return self._added(worksheet, key)

    def _accept(self, volume: Volume, number: int) -> Job[SceneNodule]:
        worksheet = worksheet_of(volume)
        key = yield from engine.accept(worksheet, self._outliner(), number)
        return self._added(worksheet, key)

    def _added(self, worksheet: SceneWorksheet, key: str) -> SceneNodule:
        self._update_soon()
        return SceneNodule.of(worksheet, key)

    def _find(self, volume: Volume, prior: Volume | None, weights: PathLike | None) -> Job[list[ListedCandidate]]:
        worksheet, prior = worksheet_of(volume), prior or self.priorNode(volume)
        path = None if weights is None else Path(weights).expanduser().resolve()
        yield from find_in_both(worksheet, worksheet_of(prior) if prior else None, path, self.progressed.emit)
        self._update_scene()
        return worksheet.assessment().unreviewed

    def _click(self, nodule: SceneNodule, point_mm: Coordinates, include: bool) -> Job[SceneNodule]:
        return self._run(
            engine.correct, nodule, adding(click_on(worksheet_of(nodule.volumeNode).ct, point_mm, include))
        )

    def _run(self, job: Callable[..., Job[None]], nodule: SceneNodule, *arguments: object) -> Job[SceneNodule]:
        worksheet = worksheet_of(nodule.volumeNode)
        yield from job(worksheet, self._outliner(), nodule.segmentId, *arguments)
        self._update_scene()
        return SceneNodule.of(worksheet, nodule.segmentId)

    def _compare(self, volume: Volume, prior: Volume, days: float | None, same_patient: bool) -> Job[Assessment]:
        worksheet = worksheet_of(volume)
        if find_segmentation(prior) is None:
            folders.attach_prior(worksheet, prior)
        if find_segmentation(prior) is None:
            lost = compared_nodules(worksheet, worksheet_of(prior).ct.whole_scan())
            if any(worksheet.exam().signature or each.now.category or len(each.rounds) > 1 for each in lost):
                raise InputError("open_prior_results")
        yield from engine.compare(worksheet, worksheet_of(prior), self._outliner(), days, same_patient)
        priors_setting = worksheet_of(prior).exam().setting
        if (
            worksheet.has_presumed_setting
            and priors_setting
            and not (worksheet.exam().signature or worksheet.exam().superseded)
        ):
            engine.set_setting(worksheet, priors_setting)
        self._update_scene()
        return worksheet.assessment()

    def _edit(self, edit: Callable[..., None], nodule: SceneNodule, *arguments: object, **named: object) -> SceneNodule:
        worksheet = worksheet_of(nodule.volumeNode)
        edit(worksheet, nodule.segmentId, *arguments, **named)
        self.update()
        return SceneNodule.of(worksheet, nodule.segmentId)

    def _edit_exam(self, edit: Callable[..., None], volume: Volume, *arguments: object, **named: object) -> Assessment:
        edit(worksheet_of(volume), *arguments, **named)
        self.update()
        return self.study(volume)
