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
        self.sheets = [nodule.ScanWorksheet(scan) for scan in patient_machine.SCANS]

    def sheet(self, index):
        return self.sheets[index]

    def add(self, index, place):
        rounds.click(self.sheets[index], place)

    def remove(self, index, key):
        self.sheets[index].remove(key)

    def paint(self, index, key, mask):
        self.sheets[index].store_mask(key, mask)

    def describe(self, index, key, **notes):
        nodule.describe(self.sheets[index], key, **notes)

    def describe_exam(self, index, **inputs):
        nodule.describe_exam(self.sheets[index], **inputs)

    def set_setting(self, index, setting):
        nodule.set_setting(self.sheets[index], setting)

    def compare(self, index, days):
        rounds.compare(self.sheets[index], self.sheets[index - 1], days)

    def confirm_all(self, index):
        confirm_all(self.sheets[index])

    def set_new(self, index, key):
        set_unmatched(self.sheets[index], key, "new")

    def sign(self, index, name):
        nodule.sign(self.sheets[index], name)

    def amend(self, index):
        nodule.amend(self.sheets[index])

    def reopen(self):
        """Each round must also say the same without its prior."""
        for index, old in enumerate(list(self.sheets)):
            sheet = self.sheets[index] = nodule.ScanWorksheet(old.scan)
            copy_worksheet(old, sheet)
            sheet.last_number = old.last_number
            sheet.store_exam(exam_from_json(json.loads(json.dumps(exam_to_json(sheet.exam())))))
            assert patient_machine.report(sheet.assessment()) == patient_machine.report(old.assessment())
            sheet.store_prior(self.sheets[index - 1] if index else None)


def test_edits_in_any_order(monkeypatch):
    rounds.skip_networks(monkeypatch)
    patient_machine.run(InMemory, examples=12, steps=25)
