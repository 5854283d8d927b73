"""The wording of refusals: batches and their tables."""

from ctassist.wording import mark as _

MESSAGES = {
    "out_of_memory": _("The computer ran out of memory. Close other programs, or use a smaller scan."),
    "out_of_space": _("The disk is full. Make room and try again."),
    "not_text": _("The value of '{name}' is not UTF-8 text. Type it again, or rename the file or folder."),
    "bad_quotes": _("{path} has a stray or unclosed quotation mark, at or before line {line}."),
    "no_cases": _("{path} holds no cases."),
    "no_clicks": _("This case has no click. Give R, A and S in a table, or put a markups file beside the scan."),
    "bad_markups": _("{path} is not a markups file with points in LPS or RAS."),
    "not_a_table": _("{path} is not a table in UTF-8 of at most 20 MB. In a spreadsheet, save it as CSV UTF-8."),
    "no_path_column": _("{path} has no column named path. It must be a table in UTF-8, with a header row."),
    "repeated_column": _("{path} has two columns for {name}."),
    "click_columns": _(
        "{path} needs all of the columns R, A and S, or L, P and S. x, y and z do not say which they are."
    ),
    "no_path": _("Line {line} has no path."),
    "long_row": _("Line {line} has more cells than the header. Put quotes round cells with commas, or use semicolons."),
    "two_references": _("Line {line} gives its case a second reference."),
    "bad_number": _("Line {line}: a coordinate is empty, or not a number in mm."),
    "ambiguous_number": _("Line {line}: {value} may have a decimal mark or a thousands mark. Add a decimal place."),
    "no_reference": _("{path} does not hold exactly one of each of this job's structures within the scan."),
    "busy": _("Another batch is writing to {path}."),
    "no_dask": _("--scheduler needs dask. Install CTAssist with its dask extra: pip install '.[dask]'"),
    "no_scheduler": _("No dask scheduler answers at {address}."),
    "no_workers": _("The dask scheduler has no workers. Finished cases are kept: start some and run the same command."),
    "not_shared": _("A dask worker cannot see {path}. All workers need the same files under the same paths."),
    "not_in_database": _("The DICOM database has no series {uid}."),
}
