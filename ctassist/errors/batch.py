"""The wording of refusals: batches and their tables."""

from ctassist.wording import mark as _

MESSAGES = {
    "other_job": _("{path} holds a batch of another job. Choose another folder."),
    "out_of_memory": _("The computer ran out of memory. Close other programs, or use a smaller scan."),
    "out_of_space": _("The disk is full. Make room and try again."),
    "not_text": _("The value of '{name}' is not UTF-8 text. Type it again, or rename the file or folder."),
    "bad_quotes": _("{path} has a stray or unclosed quotation mark in line {line}."),
    "no_cases": _("{path} holds no cases."),
    "no_clicks": _("This case has no click. Give R, A and S in a table, put a markups file beside it, or add --find."),
    "bad_markups": _("{path} is not a markups file that says whether its points are LPS or RAS."),
    "bad_json": _("{path} is not valid JSON, from line {line} on."),
    "bad_markups_line": _("{path} has a point that cannot be read. {problem}"),
    "not_a_table": _("{path} is not a text file of at most 20 MB. In a spreadsheet, save it as CSV."),
    "no_path_column": _("{path} has no column named path. It must be a table with a header row."),
    "repeated_column": _("{path} has two columns for {name}."),
    "click_columns": _(
        "{path} has a column '{name}' that cannot be read as clicks. Give the columns R, A and S, or L, P and S, "
        "in mm, or a column markups with their files. x, y and z do not say which they are. "
        "If it holds no clicks, rename it."
    ),
    "which_system": _("Line {line} does not say clearly whether its click is RAS or LPS."),
    "unknown_encoding": _(
        "{path} is not in UTF-8, so the letters of the ID in line {line} can be read in more than one way. "
        "In a spreadsheet, save it as CSV UTF-8."
    ),
    "path_encoding": _(
        "Line {line}: the path was not found, and its letters may be misread. Save the table as CSV UTF-8."
    ),
    "not_a_point": _("Line {line}: 'defined' must be 0 or 1."),
    "no_point_list": _("{path} holds lines, boxes or other markups, but no point list."),
    "unused_markups": _(
        "This markups file gave no clicks. It holds no point list, or it is unclear which scan it belongs to: "
        "give it the name of its scan."
    ),
    "no_path": _("Line {line} has no path."),
    "long_row": _("Line {line} has more cells than the header. Put quotes round cells with commas, or use semicolons."),
    "two_readings": _(
        "Line {line} can be read in two ways, since a comma in it may be a decimal comma. "
        "Write the coordinates with decimal points, such as -56.0, or put semicolons between the cells."
    ),
    "bad_point": _("Line {line}: a click must be three numbers, R, A and S in mm."),
    "two_chiasms_or_mrs": _("Line {line} gives its case a second chiasm or a second MR."),
    "chiasm_columns": _(
        "The column '{name}' of {path} does not give a point. Write chiasm_at with all three of R, A and S in mm, "
        "or the columns chiasm_R, chiasm_A and chiasm_S."
    ),
    "two_references": _("Line {line} gives its case a second reference."),
    "bad_number": _("Line {line}: a coordinate is empty, or not a number in mm."),
    "ambiguous_number": _("Line {line}: {value} may have a decimal mark or a thousands mark. Add a decimal place."),
    "is_label_map": _("This file is a label map or a segmentation."),
    "is_signed_copy": _("This is a copy of signed CTAssist results, not a scan."),
    "is_batch": _("This folder holds the results of a batch."),
    "busy": _("Another batch is writing to {path}. If none is running on any computer, delete the file {lock} there."),
    "no_case_paths": _(
        "{path} is missing, and it says which scan each case is. Put it back, or choose another folder."
    ),
    "work_on_other_ct": _(
        "Its folder holds reviewed or edited results of another scan, which are kept. Move it away to run this scan."
    ),
    "work_unusable": _("Its folder holds reviewed or edited results, which are kept but cannot be listed. {problem}"),
    "not_a_batch": _("{path} is not the output folder of a batch."),
    "unfinished_batch": _(
        "The batch in {path} is unfinished, or from an earlier CTAssist. Run the same batch again: reviews are kept."
    ),
    "needs_references": _("Only a batch with references can be compared. Give a table with a column reference."),
    "nothing_to_review": _("{path} holds upscaled scans, which have no worklist."),
    "batch_of_other_module": _("{path} holds a batch of another job. Open it in that job's module."),
    "case_has_new_ct": _(
        "This case's CT has changed since you opened it, as when late slices arrive. The one on the screen is out of "
        "date, and cannot be saved. Double-click the case in the worklist to open it again."
    ),
    "scan_in_scene": _("This case was a volume in Slicer's scene, without a file. Open that scene first."),
    "no_dask": _("--scheduler needs dask. Install CTAssist with its dask extra: pip install '.[dask]'"),
    "no_scheduler": _("No dask scheduler answers at {address}."),
    "lost_scheduler": _("The dask scheduler at {address} was lost. Finished cases are kept: run the same command."),
    "no_workers": _("The dask scheduler has no workers. Finished cases are kept: start some and run the same command."),
    "not_shared": _("A dask worker cannot see {path}. All workers need the same files under the same paths."),
    "not_in_database": _("The DICOM database has no series {uid}."),
}
