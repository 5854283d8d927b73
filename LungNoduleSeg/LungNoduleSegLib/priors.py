"""The part of the module's logic that finds and opens priors, and links the views of a CT and its prior."""

import contextlib
from functools import partial

import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.nodule.follow_up.prior_files import read_prior
from ctassist.nodule.follow_up.registration import align
from ctassist.scan import Grid
from ctassist.worker.child import CancelledError, WorkerError
from ctassist.worker.job import Job, in_worker
from CTAssistLib.database import files_of_series
from CTAssistLib.dependencies import SetUpError
from CTAssistLib.logic import Done
from CTAssistLib.messages import describe_error
from CTAssistLib.volumes import add_scan
from LungNoduleSegLib import archive, prior_search, side_by_side
from LungNoduleSegLib.prior_search import OfferedPrior
from LungNoduleSegLib.upkeep import UpkeepLogic
from LungNoduleSegLib.view_link import Registered
from LungNoduleSegLib.worksheet import LOADED_AS_PRIOR, PRIOR_ROLE, Volume, find_segmentation, worksheet_of


class PriorLogic(UpkeepLogic):
    def __init__(self) -> None:
        super().__init__()
        self._aligning: object = None
        """The pair that was last sent to the worker for its alignment."""
        self._registered: Registered | None = None
        self.changed.connect(self.linkViews)

    def priors(self, volumeNode: Volume) -> list[OfferedPrior]:
        """Lists the patient's earlier chest CTs, loaded or in the DICOM database, the latest first."""
        steps = prior_search.search(volumeNode)
        while True:
            try:
                next(steps)
            except StopIteration as end:
                return list(end.value.found)

    def openPrior(self, prior: OfferedPrior) -> Volume:
        """Loads one of `priors` with the results that the database has of it, and returns its volume."""
        return self.restorePrior(self._wait_for(self._load(prior), None), prior)[0]

    def startLoadingPrior(self, prior: OfferedPrior, onDone: Done[Volume]) -> None:
        self._start(self._load(prior), None, onDone)

    def restorePrior(self, volume: Volume, prior: OfferedPrior) -> archive.Restored:
        """Opens the database's results on a prior that has just been loaded, unless the scene has its own."""
        if prior_search.has_own_results(volume):
            return archive.Restored(volume, [])
        try:
            restored = archive.restore(volume)
        except InputError as error:
            raise InputError("prior_results_unopened", problem=describe_error(error)) from error
        if prior.volume is None:
            restored.volume.SetAttribute(LOADED_AS_PRIOR, "yes")
            if restored.volume is not volume:
                slicer.mrmlScene.RemoveNode(volume)
        node = find_segmentation(restored.volume)
        if node:
            node.SetDisplayVisibility(False)
        self.update()
        return restored

    def attachPrior(self, volumeNode: Volume, priorNode: Volume) -> None:
        """Gives a stored comparison its prior again, to look at. It follows only that very scan's signed results."""
        worksheet, prior = worksheet_of(volumeNode), worksheet_of(priorNode)
        comparison = worksheet.exam().comparison
        if comparison is None:
            raise InputError("no_comparison")
        if prior.exam().signature and prior.ct.whole_scan().content_key == comparison.prior_key:
            worksheet.store_prior(prior)
        else:
            worksheet.require_node().SetNodeReferenceID(PRIOR_ROLE, priorNode.GetID())
        self.update()

    def linkViews(self) -> None:
        """Has the views scroll together while they show a CT beside its prior, also in a scene that was saved so."""
        match = side_by_side.resume()
        if match is None or match.registered:
            return
        pair = [(volume, volume.GetImageData().GetMTime()) for volume in match.volumes]
        if pair != self._aligning:
            self._aligning, self._registered = pair, None
            # Without the worker, the views still move by the same steps.
            with contextlib.suppress(InputError, SetUpError, WorkerError):
                self._start(self._align(*match.volumes), match.volumes[0], partial(self._aligned, pair), True)
        elif self._registered:
            match.follow(self._registered)

    def _load(self, prior: OfferedPrior) -> Job[Volume]:
        if prior.volume:
            return prior.volume
        files = sorted(files_of_series(prior.series.key))
        if not files:
            raise InputError("removed")
        try:
            scan = yield from in_worker(read_prior, files)
        except InputError as error:
            if error.kind in ("prior_not_a_chest", "upscaled_comparison"):
                prior_search.not_chests.add(prior.series.key)
            raise
        volume = add_scan(scan, _("CT of {date}").format(date=prior.date))
        volume.SetAttribute(LOADED_AS_PRIOR, "yes")
        return volume

    def _align(self, volume: Volume, prior: Volume) -> Job[Registered]:
        scans = tuple(worksheet_of(each).ct.whole_scan() for each in (volume, prior))
        alignment = yield from in_worker(align, *scans)
        grids: tuple[Grid, Grid] = scans[0].grid, scans[1].grid
        return Registered(alignment, grids)

    def _aligned(self, pair: object, registered: Registered | None, error: Exception | None) -> None:
        if pair != self._aligning:
            return
        self._registered = registered
        if isinstance(error, CancelledError):
            self._aligning = None
        else:
            self.linkViews()

    def _scene_closing(self, *event: object) -> None:
        super()._scene_closing(*event)
        self._aligning = self._registered = None
