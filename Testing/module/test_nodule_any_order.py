"""A patient's rounds, edited in random order through the module's logic."""

import slicer

from ctassist import nodule
from ctassist.nodule.review.copying import moved_mask
from ctassist.worker.job import run_job
from support import patient_machine, rounds
from support.scene import load_volume, save_and_reopen, set_mask


def test_edits_in_any_order(module, tmp_path, monkeypatch):
    from LungNoduleSegLib.worksheet import worksheet_of

    logic = module.LungNoduleSegLogic()
    rounds.skip_networks(monkeypatch)
    monkeypatch.setattr(logic, "_wait_for", lambda job, _volume: run_job(job))

    class InScene(patient_machine.Patient):
        def __init__(self):
            super().__init__()
            slicer.mrmlScene.Clear(False)
            for index, scan in enumerate(patient_machine.SCANS):
                load_volume(scan, tmp_path / f"round{index}.nrrd")

        def ct(self, index):
            return slicer.util.getNode(f"round{index}")

        def worksheet(self, index):
            return worksheet_of(self.ct(index))

        def listed(self, index, key):
            return next(each for each in logic.nodules(self.ct(index)) if each.segmentId == key)

        def add(self, index, place):
            logic.segmentNodule(self.ct(index), rounds.PLACES[place])

        def remove(self, index, key):
            logic.removeNodule(self.listed(index, key))

        def paint(self, index, key, mask):
            worksheet = self.worksheet(index)
            moved = moved_mask(mask, nodule.ScanWorksheet(patient_machine.SCANS[index]), worksheet)
            set_mask(self.listed(index, key), moved.to_array(worksheet.ct.grid.shape))
            logic.update()

        def describe(self, index, key, **annotations):
            logic.describe(self.listed(index, key), **annotations)

        def describe_exam(self, index, **inputs):
            logic.describeExam(self.ct(index), **inputs)

        def set_setting(self, index, setting):
            logic.setSetting(self.ct(index), setting)

        def compare(self, index, days):
            logic.compare(self.ct(index), self.ct(index - 1), days)

        def confirm_all(self, index):
            for match in self.assessment(index).follow_up.links:
                if not match.confirmed:
                    logic.confirm(self.ct(index), match)

        def set_new(self, index, key):
            logic.setCounterpart(self.listed(index, key), "new")

        def sign(self, index, name):
            logic.markReviewed(self.ct(index), name)

        def amend(self, index):
            logic.amend(self.ct(index))

        def reopen(self):
            save_and_reopen(tmp_path / "scene.mrb")

    try:
        patient_machine.run(InScene, examples=4, steps=20)
    finally:
        logic.close()
