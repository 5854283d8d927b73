"""Whether a prior is the same patient's, where no patient ID can tell."""

import numpy as np
import pytest
from scipy import ndimage

from ctassist import InputError, nodule
from ctassist.nodule import Outliner, ScanWorksheet
from ctassist.nodule.review.comparing import confirm_all
from ctassist.nodule.segmentation.history import History
from ctassist.scan import Mask, Scan
from ctassist.scan.phantom import Phantom, ball, centred_grid, ellipsoid
from ctassist.worker.job import run_job


def chest_of(patient, shift=(0, 0, 0), listed=True):
    """Every patient has the same chest, with a nodule at the same place, but vessels of their own."""
    phantom = Phantom(centred_grid(shift, (88, 136, 136), (2, 2, 2)))
    lung = phantom.mask(ellipsoid(shift, (52, 52, 70)))
    lesion = phantom.mask(ball(np.add(shift, (25, 0, 0)), 9))
    vessels = ndimage.gaussian_filter(np.random.default_rng(patient).standard_normal(lung.shape), 1.2)
    hu = np.where(phantom.mask(ellipsoid(shift, (64, 64, 500))), 30, -1000)
    hu[lung] = np.where(vessels > 1.5 * vessels.std(), -300, -850)[lung]
    hu[lesion] = 30 + shift[0]
    worksheet = ScanWorksheet(Scan(hu.astype(np.int16), phantom.grid))
    if listed:
        nodule.adopt(worksheet, Mask.of(lesion))
    return worksheet


def test_one_patients_scans_are_compared_without_a_warning():
    worksheet = chest_of(1)
    run_job(nodule.compare(worksheet, chest_of(1, (15, -20, 60)), Outliner(), days=90))
    assessment = worksheet.assessment()
    assert assessment.comparison(assessment.follow_up.links[0]) == "Proposed, not confirmed: matched."


@pytest.mark.parametrize(
    ("size_mm", "doubts", "status"),
    [(50, ("may_be_normal",), "new"), (50, (), "matched"), (12, ("may_be_normal",), "matched")],
)
def test_a_mass_that_may_be_normal_is_no_counterpart_of_a_small_nodule(size_mm, doubts, status):
    class Given(Outliner):
        def segment(self, ct, request, force, neighbours):
            yield from ()
            mask = Mask.of(Phantom(ct.grid).mask(ball(request.click_mm, size_mm)))
            return mask, History(tuple(request.click_mm), tuple(ct.grid.to_index(request.click_mm)), doubts=doubts)

    worksheet, prior = chest_of(1), chest_of(1, (15, -20, 60), listed=False)
    run_job(nodule.compare(worksheet, prior, Given(), days=90))
    assert [match.status for match in worksheet.assessment().follow_up.links] == [status]
    assert len(prior.assessment().entries) == (status == "matched")


def test_another_patient_is_refused_and_the_warning_outlasts_confirming(tmp_path):
    worksheet, other = chest_of(1), chest_of(2, (15, -20, 60))
    with pytest.raises(InputError, match="one patient's"):
        run_job(nodule.compare(worksheet, other, Outliner(), days=90))
    assert worksheet.assessment().follow_up is None

    run_job(nodule.compare(worksheet, other, Outliner(), days=90, same_patient=True))
    confirm_all(worksheet)
    nodule.sign(worksheet, "Ann")
    nodule.write_results(tmp_path, worksheet)
    text = nodule.findings_text(nodule.read_results(tmp_path, worksheet.scan).assessment())
    assert "may not be of one patient" in text
    assert "may not be of one patient" in (tmp_path / "report.html").read_text(encoding="utf-8")
