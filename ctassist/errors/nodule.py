"""The wording of refusals: the nodule job."""

from ctassist.wording import mark as _

MESSAGES = {
    "too_few_slices": _("This needs at least {minimum} slices; the scan has {slices}."),
    "bad_click": _("A click must be three finite numbers: R, A, S in mm."),
    "click_outside": _("The click lies outside the scan. Coordinates are RAS in mm, as Slicer shows them."),
    "bad_looseness": _("Looseness runs from -1 to 1."),
    "correction_too_far": _("That point is more than {limit} mm from the nodule. Add it as a nodule of its own."),
    "nothing_left": _("That would leave nothing of the nodule."),
    "no_nodule": _("No nodule here."),
    "nothing_to_segment": _("The network can outline nothing here. Draw the lesion by hand."),
    "already_listed": _("This nodule is already listed."),
    "no_such_nodule": _("There is no nodule {name}."),
    "no_nodules": _("There are no nodules to report."),
    "bad_choice": _("'{value}' is not one of: {choices}."),
    "too_long": _("The text is longer than {limit} characters."),
    "bad_reviewer": _("Give the reviewer's name. A name or organisation has at most {limit} bytes, and no = or \\."),
    "unconfirmed_links": _("Confirm or change every proposed counterpart before signing off."),
    "no_comparison": _("Compare with a prior CT first."),
    "bad_link": _(
        "'{status}' does not fit this nodule. One in this scan can be matched, new or outside-prior; "
        "one in the prior scan can be resolved or outside-current."
    ),
    "other_patient": _("The two scans have different patient IDs. Confirm that they are of one patient."),
    "needs_interval": _("The study dates are missing or equal. Give the interval in days."),
    "bad_interval": _("The interval must be 1 to {limit} days."),
    "prior_is_later": _("The prior scan ({prior}) is later than this one ({current}). Swap them."),
    "too_short": _("Each scan must cover at least {mm} mm to be registered."),
    "no_registration": _("The two scans could not be registered. Check that both show the chest."),
    "in_other_nodule": _("That point belongs to another nodule. Exclude it there first."),
    "same_scan": _("The prior scan is this very scan."),
    "upscaled_comparison": _("Growth cannot be measured on an AI-upscaled volume. Use the original CTs."),
    "unknown_segment": _("{path} has a segment, {name}, that no click made. Remove it, or add the nodule by a click."),
    "which_nodule": _("Say which nodule with --nodule."),
    "bad_axis": _("An axis needs two different points at its nodule."),
    "confirm_later": _("Look at the proposals in the report first, then run again with --confirm and without --prior."),
}
