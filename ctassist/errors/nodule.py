"""The wording of refusals: the nodule job."""

from ctassist.wording import mark as _

MESSAGES = {
    "bad_age": _("The age must be {low} to {high} years."),
    "too_few_slices": _("This needs at least {minimum} slices; the scan has {slices}."),
    "no_lungs": _("No lung was found in this scan, so it cannot be searched for nodules."),
    "bad_threshold": _("The threshold for a candidate's score must be 0 to 1."),
    "bad_click": _("A click must be three finite numbers: R, A, S in mm."),
    "click_outside": _("The click lies outside the scan. Coordinates are RAS in mm, as Slicer shows them."),
    "bad_diameter": _("A diameter must be {low} to {high} mm long."),
    "click_or_diameter": _("Give either a click or the two ends of a diameter."),
    "bad_looseness": _("Looseness runs from -1 to 1."),
    "correction_too_far": _("That point is more than {limit} mm from the nodule. Add it as a nodule of its own."),
    "nothing_left": _("That would leave nothing of the nodule."),
    "no_nodule": _("No nodule here."),
    "already_listed": _("This nodule is already listed."),
    "crosses_nodule": _("That diameter takes in a nodule that is listed. Delete that one first, or correct it."),
    "no_such_nodule": _("There is no nodule {name}."),
    "nothing_to_compare": _("Neither scan has a nodule to compare. Add one first."),
    "needs_no_nodules": _(
        "{path} holds no results. If you have read this CT and it shows no nodule, give --no-nodules."
    ),
    "has_nodules": _("{path} lists nodules. Delete them with --delete, or leave out --no-nodules."),
    "empty_segment": _("That segment is empty."),
    "overlaps_nodule": _("That segment overlaps {name}. Erase the overlap first."),
    "drawn_by_hand": _("This nodule was drawn by hand. Change it in Segment Editor."),
    "lobe_on_other_side": _(
        "{name} lies on the other side from the {lobe}. Choose another lobe, or if the side is wrong, correct the side."
    ),
    "undecoded_text": _("The text has bytes that are not characters. Type it again."),
    "bad_choice": _("'{value}' is not one of: {choices}."),
    "too_long": _("The text is longer than {limit} characters."),
    "bad_reviewer": _("Give the reader's name. A name or organisation has at most {limit} bytes, and no = or \\."),
    "unconfirmed_links": _("Confirm or change every proposed match before signing off."),
    "needs_category": _(
        "A Lung-RADS category is still missing. Confirm each nodule's type, or give your own category for: {names}."
    ),
    "needs_child_category": _("Lung-RADS is for adults. Choose no guideline, or give your own category for the exam."),
    "needs_exam_category": _(
        "The exam has no Lung-RADS category, since a nodule of the prior lies outside this scan. Give your own."
    ),
    "no_lungs_to_sign": _("No lung was found in this scan, so no report on lung nodules can be signed."),
    "no_nodules_listed": _("These results list no nodule."),
    "not_a_chest": _(
        "This is no chest CT: it shows only the top or the base of the lungs. A nodule in it can be reported, "
        "but not that there is none."
    ),
    "needs_recommendation": _(
        "The guideline gives no single recommendation. {reasons} Settle that, give your own with --recommendation, "
        "or sign without one with --no-recommendation."
    ),
    "grounds_changed": _("The prior's results have changed since this report was signed. Amend it first."),
    "not_compared": _("Added after the comparison: {names}. Compare again, or choose each one's counterpart."),
    "unreviewed_candidates": _("Accept or reject every candidate before signing off. Still unreviewed: {numbers}."),
    "not_searched": _("This CT has no candidates, since it was not searched."),
    "no_such_candidate": _("There is no candidate {number}."),
    "candidate_is_listed": _("Candidate {number} is in the list as {name}. Delete that nodule first."),
    "finder_weights_unused": _("The finder's weights are used only by a search. Add --find, or find=True."),
    "two_decisions": _("Candidate {number} was given more than one decision."),
    "prior_not_searched": _("The prior could not be searched. {problem}"),
    "holds_prior": _("{path} holds the results of another CT's prior. Move them away, or choose another folder."),
    "two_prior_results": _("{path} holds this prior's results. Leave out --prior-results, or move those away."),
    "needs_prior_results": _(
        "The earlier comparison lists nodules of the prior that would be lost. Give its results with --prior-results. "
        "If it has none, make them with 'ctassist nodule', or with 'ctassist report --no-nodules'."
    ),
    "open_prior_results": _(
        "The comparison holds nodules from this prior's results, which would be lost. Open those results first."
    ),
    "needs_the_prior": _("That needs the prior CT. Compare with it again."),
    "which_prior_ct": _("{path} does not say where its CT is, or that has moved. Give it with --prior."),
    "prior_results_changed": _(
        "The prior's results in {path} have changed, and could not be opened. Compare again before you sign."
    ),
    "no_comparison": _("Compare with a prior CT first."),
    "bad_link": _(
        "'{status}' does not fit this nodule. One in this scan can be matched, new or outside-prior; "
        "one in the prior scan can be resolved or outside-current."
    ),
    "other_patient": _(
        "The two scans have different patient IDs, names, birth dates or sexes. Confirm that they are of one patient."
    ),
    "other_anatomy": _("The lungs of the two scans do not look like one patient's. Confirm that they are."),
    "prior_not_a_chest": _("That series does not show the chest, so it is no longer offered as a prior."),
    "prior_results_unopened": _("The prior's results could not be opened. {problem}"),
    "needs_interval": _("The study dates are missing or equal. Give the interval in days."),
    "bad_interval": _("The interval must be 1 to {limit} days."),
    "prior_is_later": _("The prior scan ({prior}) is later than this one ({current}). Swap them."),
    "prior_follows_this": _("That scan has this one as its prior. Swap them, or remove that comparison first."),
    "too_short": _("Each scan must cover at least {mm} mm to be registered."),
    "no_registration": _("The two scans could not be registered. Check that both show the chest."),
    "in_other_nodule": _("That point belongs to another nodule. Exclude it there first."),
    "same_scan": _("The prior scan is this very scan."),
    "upscaled_no_nodules": _("This volume is AI-upscaled. Look for nodules on the original CT, and sign that."),
    "upscaled_comparison": _("Growth cannot be measured on an AI-upscaled volume. Use the original CTs."),
    "unknown_segment": _(
        "The segment '{name}' was drawn by hand and is in no report. Adopt it as a nodule, or remove it."
    ),
    "damaged_ranges": _("{path} cannot be read. Make it again with 'ctassist train nodule-ranges', or delete it."),
    "too_few_to_calibrate": _(
        "Ranges need {minimum} held-out nodules that the weights outline, and there are {count}."
    ),
    "no_such_segment": _("There is no segment '{name}' to adopt."),
    "signed_results": _("{path} holds signed results, which are never replaced. Choose another folder."),
    "needs_its_dicom": _(
        "{path} was made from DICOM files. Give those, so that it keeps its DICOM results and patient ID."
    ),
    "nothing_to_restore": _("No nodule was deleted."),
    "ct_has_nodules": _("This CT has results already. Load it again to open the results on it."),
    "which_ct": _("These results do not say where their CT is, or it has moved. Load the CT, or give its path."),
    "which_folder": _("These nodules came from no results folder. Name one to save them in."),
    "changed_since": _("{path} was changed since it was opened. Open it again, or save to another folder."),
    "measures_differently": _(
        "The nodules measure differently on this copy of the CT, so the sign-off would not hold. If a transform "
        "stretches the CT, take the CT out of it."
    ),
    "exported_before": _("The SEG and report that CTAssist {release} exported still hold. An amendment gets new ones."),
    "no_dicom_results": _("{path} holds no DICOM report of CTAssist's."),
    "restore_needs_dicom": _("A DICOM SEG or report opens only on its CT's DICOM files."),
    "report_of_other_series": _("The report {name} was made on another CT series, {series}."),
    "seg_of_other_series": _("The segmentation {name} was drawn on another series, {series}."),
    "other_slices": _("The report {name} was made on {then} slices, and this CT has {now}. Fetch the series whole."),
    "missing_seg": _("The report {name} needs its SEG, series {number}, which is missing. Fetch that too."),
    "missing_report": _(
        "The signed report that {name} belongs to or follows is missing. Fetch the study's reports again."
    ),
    "forked_reports": _(
        "This CT has signed reports of which none amends the other: {names}. Open only the one that is valid."
    ),
    "only_a_seg": _(
        "{name} comes without a report of CTAssist's. Adopt its segments ({segments}) with --adopt or --seg."
    ),
    "which_seg": _("Several SEGs have a segment '{name}'. Give one with --seg."),
    "not_a_seg": _("{path} is no DICOM segmentation."),
    "ct_not_in_database": _("These results are of the CT series {series}, which is not in the DICOM database."),
    "database_refused": _("The DICOM database did not take the files. Its disk may be full or read-only."),
    "no_database": _("Slicer has no DICOM database. Make one in the DICOM module."),
    "which_nodule": _("Say which nodule with --nodule."),
    "bad_axis": _("An axis needs two different points at its nodule."),
    "confirm_later": _("Look at the proposals in the report first, then run again with --confirm and without --prior."),
}
