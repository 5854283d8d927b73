"""Numbering nodules: each keeps one number over all exams, and no other nodule of the patient ever gets it."""

from collections.abc import Iterable, Mapping

from ctassist.nodule.follow_up.matches import FollowUp


def lifelong_numbers(own: Mapping[str, int], follow_up: FollowUp, reported: Iterable[int] = ()) -> dict[str, int]:
    """Gives each nodule its counterpart's number, and one without a counterpart a number that no round has used.

    A proposal counts too, so that the reader sees the numbers before confirming. `own` has the numbers so far, by
    key, and `reported` those under which this exam was signed.
    """
    numbers = {}
    for match in follow_up.links:
        if match.current and match.before and match.before.number and not match.in_retrospect:
            numbers[match.current] = match.before.number
    for key, number in own.items():
        if key not in numbers and number > follow_up.last_number and number not in numbers.values():
            numbers[key] = number
    last = max(follow_up.last_number, *numbers.values(), *reported, 0)
    for number, key in enumerate([key for key in own if key not in numbers], start=last + 1):
        numbers[key] = number
    return numbers
