"""The wording of refusals: training data."""

from ctassist.wording import mark as _

MESSAGES = {
    "irregular": _("The series is incomplete or irregular, so the outlines cannot be placed on it."),
    "no_pylidc": _("LIDC-IDRI's outlines come with pylidc. Run: pip install --no-deps pylidc"),
    "no_data": _(
        "{path} holds no data for the split '{split}'. Give a data folder (docs/researcher/training.md). "
        "For your own patients, that is data/ in the output of ctassist train."
    ),
    "nobody_left_out": _("These weights were trained on every patient. Train with --fold to leave some out."),
    "no_owner": _("{path} was not used: it is not clear which scan it belongs to."),
    "nothing_drawn": _("It has no usable contour for this job. --name tells what your own names mean."),
    "lacks_nerves": _("It lacks a left or a right optic nerve. --name tells what your own names mean."),
    "only_unreviewed": _(
        "Its contours are CTAssist's own, and nothing shows that someone edited or reviewed them. "
        "Sign them off and export them again, or approve the structure set."
    ),
    "odd_nodules": _("It has no nodule of {low} to {high} mm, away from missing slices."),
    "drawn_twice": _("It has more than one {name}. --dry-run lists them: remove a file, or use --name NAME=none."),
    "odd_nerves": _("A nerve is not between {low} and {high} cm3 within the scan."),
    "odd_organ": _("Its {name} is not between {low} and {high} cm3 within the scan."),
    "swapped_cochleae": _("A cochlea lies on the other side than its name says."),
    "lacks_skull_base": _("Training from scratch needs scans in which the brainstem and both cochleae are drawn."),
    "misplaced_contours": _("No training scan shows a skull base where its brainstem or cochleae are drawn."),
    "swapped_sides": _("Its {name} lies on the patient's right."),
    "odd_chiasm": _("Its chiasm does not lie behind both nerves. Check what the labels mean."),
    "fold_on_own": _("--fold is for the data folder. Your own patients are split without it."),
    "fold_and_start": _("The finder's folds start from scratch, since other weights may have seen their chests."),
    "no_textures": _("{path} lacks texture ratings of all three types."),
    "odd_pixels": _("Training needs axial pixels of {low} to {high} mm."),
    "unfit_slices": _("Training needs a regular, untilted series of at least {pixels} pixels a side."),
    "not_thin": _("Training between slices needs at least {slices} slices of {mm} mm or less."),
    "too_few_patients": _("Training needs at least 2 usable patients, and found {count}."),
}
