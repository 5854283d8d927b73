"""Four rounds of one patient, edited in random order. A subclass says how: on worksheets in memory, or in a scene."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ctassist import InputError, nodule
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.guidelines import advice as guideline
from ctassist.nodule.guidelines.proposal import RANKS
from ctassist.nodule.review.copying import moved_mask
from ctassist.worker.job import run_job
from support.rounds import PLACES, Threshold, mask_at, scan_with

SIZES = ({"A": 9, "B": 7}, {"A": 9.2, "B": 7}, {"A": 11, "C": 5}, {"A": 11.2, "C": 5})
"""One nodule grows, one resolves and one is new."""
INTERVALS = (None, 91, 182, 365)
SCANS = [scan_with(index, **sizes) for index, sizes in enumerate(SIZES)]
NOTES = (
    *({"type": kind} for kind in ("solid", None)),
    *({"comment": text} for text in ("", "Seen")),
    *({"spiculated": answer} for answer in (True, False)),
    *({"category": category} for category in (None, "2", "4X")),
)
REFUSALS = {"needs_category", "unconfirmed_links", "not_compared", "grounds_changed", "nothing_to_compare"}

any_round, later_round = st.integers(0, 3), st.integers(1, 3)
either = st.integers(0, 1)
"""One of a round's two nodules."""


def run(machine, examples, steps):
    options = settings(
        max_examples=examples,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(seed(22)(machine), settings=options)


def report(assessment):
    """All that the exports say, less the notice that the grounds have changed."""
    rows = [{**row, "grounds_changed": None} for row in nodule_rows(assessment)]
    matches = [assessment.comparison(match) for match in assessment.follow_up.links] if assessment.follow_up else []
    return rows, matches, assessment.conclusions, assessment.status()


def urgency(assessment):
    """The least that the exam comes to."""
    return RANKS[assessment.advice.at_least] if assessment.advice.at_least else -1


class Blind(Threshold):
    """Outlines only on one scan."""

    def __init__(self, scan):
        self.scan = scan

    def segment(self, ct, request, force=False, neighbours=dict):
        is_seen = ct.whole_scan() is self.scan
        return (yield from super().segment(ct, request if is_seen else nodule.Request((0, 20, 15)), force, neighbours))


class Patient(RuleBasedStateMachine):
    """A subclass has `worksheet(index)`, `reopen()`, and a method for each edit, given the round's index first."""

    def __init__(self):
        super().__init__()
        self.signed = {}
        """The report of each round that was signed, and has not been edited since."""
        self.signatures = [{} for _ in SIZES]
        """The conclusions of every signature ever given, by its UID."""
        self.ended, self.studies, self.edits = set(), {}, 0

    def assessment(self, index):
        """It is read once after each change."""
        if index not in self.studies:
            self.studies[index] = self.worksheet(index).assessment()
        return self.studies[index]

    def key_at(self, index, place):
        findings = self.assessment(index).entries
        return next((e.key for e in findings if np.allclose(e.nodule.centre_mm, PLACES[place], atol=3)), None)

    def edit(self, index, action, *arguments, **named):
        """An edit may end this round's signature, and no other."""
        try:
            action(index, *arguments, **named)
        except InputError as error:
            assert error.kind in REFUSALS
        self.studies, self.edits = {}, self.edits + 1
        assessment = self.assessment(index)
        if assessment.signature is None:
            self.signed.pop(index, None)
        elif assessment.signature.uid not in self.signatures[index]:
            self.signatures[index][assessment.signature.uid], self.signed[index] = (
                assessment.conclusions,
                report(assessment),
            )

    @initialize(setting=st.sampled_from(["screening", "screening", "incidental", "bts"]), signed=st.integers(0, 4))
    def read_in_order(self, setting, signed):
        for index, sizes in enumerate(SIZES):
            self.edit(index, self.set_setting, setting)
            for place in sorted(sizes, reverse=index % 2 == 1):
                self.edit(index, self.add, place)
                self.edit(index, self.describe, self.key_at(index, place), type="solid")
            if index:
                self.edit(index, self.compare, INTERVALS[index])
                self.edit(index, self.confirm_all)
            if index < signed:
                self.decide_and_sign(index)

    @rule(index=any_round, which=either)
    def add_or_delete(self, index, which):
        place = list(SIZES[index])[which]
        key, before = self.key_at(index, place), self.assessment(index)
        if key:
            self.edit(index, self.remove, key)
        else:
            self.edit(index, self.add, place)
            self.edit(index, self.describe, self.key_at(index, place), type="solid")
            assert before.signature or urgency(self.assessment(index)) >= urgency(before), (
                "one more nodule, milder advice"
            )

    @rule(index=any_round, which=either, mm=st.sampled_from([-3, -1, 0, 1, 3]))
    def outline_anew(self, index, which, mm):
        place = list(SIZES[index])[which]
        key, before = self.key_at(index, place), self.assessment(index)
        if key:
            self.edit(index, self.paint, key, mask_at(place, SIZES[index][place] + mm))
            after, then = self.assessment(index), (before.amendment or before)
            if after.finding(key).nodule.volume_mm3 > 1.1 * then.finding(key).nodule.volume_mm3:
                assert urgency(after) >= urgency(then), "a larger nodule, milder advice"

    @rule(index=later_round)
    def grow_faster(self, index):
        before = self.assessment(index)
        then = before.amendment or before
        if then.follow_up and all(each.timeline.suggests_growth for each in then.advice.nodules.values()):
            self.edit(index, self.compare, then.follow_up.interval_days // 2 + 20)
            after = self.assessment(index)
            is_faster = after.follow_up.interval_days < then.follow_up.interval_days
            if is_faster and after.advice.undecided == then.advice.undecided == []:
                assert urgency(after) >= urgency(then), "faster growth, milder advice"

    @rule(index=any_round, which=either, annotations=st.sampled_from(NOTES))
    def describe_anew(self, index, which, annotations):
        if key := self.key_at(index, list(SIZES[index])[which]):
            self.edit(index, self.describe, key, **annotations)

    @rule(index=any_round, category=st.sampled_from([None, "4X"]))
    def give_exam_category(self, index, category):
        self.edit(index, self.describe_exam, category=category)

    @rule(index=later_round)
    def compare_again(self, index):
        before = self.assessment(index)
        self.edit(index, self.compare, before.follow_up.interval_days)

    @rule(index=later_round)
    def confirm(self, index):
        self.edit(index, self.confirm_all)

    @rule(index=later_round, which=either)
    def call_it_new(self, index, which):
        if key := self.key_at(index, list(SIZES[index])[which]):
            self.edit(index, self.set_new, key)

    @rule(index=any_round, name=st.sampled_from(["Ann", "Bo"]))
    def sign_off(self, index, name):
        self.edit(index, self.sign, name)

    @rule(index=any_round)
    def start_amendment(self, index):
        self.edit(index, self.amend)
        assert self.assessment(index).signature is None

    @precondition(lambda self: self.edits >= 2)
    @rule()
    def close_and_open(self):
        def everything():
            return [(report(assessment), assessment.notices()) for assessment in map(self.assessment, range(4))]

        before, self.edits = everything(), 0
        self.reopen()
        self.studies = {}
        assert everything() == before

    @rule()
    def install_a_later_release(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(guideline, "_why_withheld", lambda *_: guideline.Withheld.CUT_OFF)
            self.studies = {}
            self.a_signed_report_never_changes()
        self.studies = {}

    @invariant()
    def a_signed_report_never_changes(self):
        for index, given in enumerate(self.signatures):
            assessment = self.assessment(index)
            kept = {
                signature.uid: signature.conclusions
                for signature in (*assessment.superseded, assessment.signature)
                if signature
            }
            assert kept == given
            self.ended |= {signature.uid for signature in assessment.superseded}
            assert (assessment.signature is not None) == (index in self.signed)
            if assessment.signature:
                assert report(assessment) == self.signed[index] and assessment.signature.uid not in self.ended

    @invariant()
    def a_nodule_has_one_number_and_no_other_has_it(self):
        for index in range(1, 4):
            assessment, prior = self.assessment(index), self.assessment(index - 1)
            assert len({finding.number for finding in assessment.entries}) == len(assessment.entries)
            if assessment.signature or not assessment.follow_up:
                continue
            earlier = {finding.number for finding in prior.entries}
            for finding in assessment.entries:
                match = assessment.match(finding)
                if match and match.before and not match.in_retrospect:
                    assert finding.name == prior.finding(match.prior).name
                else:
                    assert finding.number not in earlier

    def decide_and_sign(self, index):
        if self.assessment(index).advice.needs_reader:
            self.edit(index, self.describe_exam, category="4A")
        self.edit(index, self.sign, "Ann")
        assert self.assessment(index).signature

    def teardown(self):
        """Finishes all rounds. A reader who enters the same facts once, in order, must get the same reports."""
        if not self.assessment(3).follow_up:
            return
        for index in range(4):
            self.edit(index, self.amend)
        for index in (3, 2, 1, 2, 3):
            self.compare_again(index)
        prior = None
        for index in range(4):
            if index:
                self.edit(index, self.confirm_all)
            self.decide_and_sign(index)
            prior = self.entered_once(index, prior)
            ours, theirs = (report(assessment)[1:3] for assessment in (self.assessment(index), prior.assessment()))
            assert ours == theirs

    def entered_once(self, index, prior):
        source, assessment = self.worksheet(index), self.assessment(index)

        def with_nodules():
            worksheet = nodule.ScanWorksheet(SCANS[index])
            for key, record in source.records().items():
                worksheet.add(key, source.name(key), moved_mask(source.mask(key), source, worksheet), record)
            return worksheet

        # Confirming fills in notes and gives out numbers, and those are facts too.
        compared, worksheet = with_nodules(), with_nodules()
        if prior:
            run_job(nodule.compare(compared, prior, Blind(prior.scan), assessment.follow_up.interval_days))
            for match in assessment.follow_up.links:
                nodule.confirm(compared, match)
        worksheet.store_prior(prior)
        worksheet.change_exam(
            setting=assessment.setting, inputs=assessment.inputs, comparison=compared.exam().comparison
        )
        nodule.sign(worksheet, "Ann")
        return worksheet
