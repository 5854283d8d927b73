"""A patient's rounds, edited in random order on worksheets in memory."""

import json

from ctassist import nodule
from ctassist.nodule.review.comparing import confirm_all, set_unmatched
from ctassist.nodule.review.copying import copy_worksheet
from ctassist.nodule.review.records import exam_from_json, exam_to_json
from support import patient_machine, rounds


class InMemory(patient_machine.Patient):
    def __init__(self):
        super().__init__()
        self.worksheets = [nodule.ScanWorksheet(scan) for scan in patient_machine.SCANS]

    def worksheet(self, index):
        return self.worksheets[index]

    def add(self, index, place):
        rounds.click(self.worksheets[index], place)

    def remove(self, index, key):
        self.worksheets[index].remove(key)

    def paint(self, index, key, mask):
        self.worksheets[index].store_mask(key, mask)

    def describe(self, index, key, **annotations):
        nodule.describe(self.worksheets[index], key, **annotations)

    def describe_exam(self, index, **inputs):
        nodule.describe_exam(self.worksheets[index], **inputs)

    def set_setting(self, index, setting):
        nodule.set_setting(self.worksheets[index], setting)

    def compare(self, index, days):
        rounds.compare(self.worksheets[index], self.worksheets[index - 1], days)

    def confirm_all(self, index):
        confirm_all(self.worksheets[index])

    def set_new(self, index, key):
        set_unmatched(self.worksheets[index], key, "new")

    def sign(self, index, name):
        nodule.sign(self.worksheets[index], name)

    def amend(self, index):
        nodule.amend(self.worksheets[index])

    def reopen(self):
        """Each round must also say the same without its prior."""
        for index, old in enumerate(list(self.worksheets)):
            worksheet = self.worksheets[index] = nodule.ScanWorksheet(old.scan)
            copy_worksheet(old, worksheet)
            worksheet.last_number = old.last_number
            worksheet.store_exam(exam_from_json(json.loads(json.dumps(exam_to_json(worksheet.exam())))))
            assert patient_machine.report(worksheet.assessment()) == patient_machine.report(old.assessment())
            worksheet.store_prior(self.worksheets[index - 1] if index else None)


def test_edits_in_any_order(monkeypatch):
    rounds.skip_networks(monkeypatch)
    patient_machine.run(InMemory, examples=12, steps=25)
