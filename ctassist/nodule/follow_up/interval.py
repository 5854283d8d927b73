"""The time between two scans."""

from datetime import date

from ctassist.errors import InputError
from ctassist.io.dicom.study_info import StudyInfo

MAX_INTERVAL_DAYS = 36500


def days_apart(current: StudyInfo, prior: StudyInfo, same_patient: bool) -> int:
    """Gives the days between the studies, or 0 if a date is missing. Refuses a wrong patient or a wrong order."""
    has_other_id = current.patient_id and prior.patient_id and current.patient_id != prior.patient_id
    if (has_other_id or current.patient.contradicts(prior.patient)) and not same_patient:
        raise InputError("other_patient")
    days = 0
    if current.study_date and prior.study_date:
        days = (date.fromisoformat(current.study_date) - date.fromisoformat(prior.study_date)).days
    if days < 0:
        raise InputError("prior_is_later", prior=prior.study_date, current=current.study_date)
    return days


def interval_days(current: StudyInfo, prior: StudyInfo, given: float | None, same_patient: bool) -> float:
    """Works out the interval from the study dates, unless it is given."""
    days = days_apart(current, prior, same_patient)
    if given is not None:
        return checked_interval(given)
    if days == 0:
        raise InputError("needs_interval")
    return days


def checked_interval(days: float) -> float:
    if not 1 <= days <= MAX_INTERVAL_DAYS:
        raise InputError("bad_interval", limit=MAX_INTERVAL_DAYS)
    return days
