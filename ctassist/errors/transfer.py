"""The wording of refusals: receiving and sending over the network."""

from ctassist.wording import mark as _

MESSAGES = {
    "bad_title": _("'{text}' is no AE title: that has 1 to 16 ASCII characters, and no backslash."),
    "bad_caller": _("'{text}' is not TITLE@ADDRESS, with an IP address or a network such as 192.0.2.0/24."),
    "bad_destination": _("'{text}' is not TITLE@HOST:PORT."),
    "no_callers": _("With --bind, name each caller that may send: --allow TITLE@ADDRESS."),
    "cannot_listen": _("Cannot listen on {address}, port {port}. {problem}."),
    "bad_tls_file": _("{path} cannot be used for TLS. It must be a PEM file, and a key must fit and have no password."),
    "needs_option": _("{option} needs {other}."),
    "listen_without_find": _("A series that is received has no clicks. Add --find."),
    "listening_already": _("Another listener is using {path}."),
    "folder_of_listener": _("{path} is a listener's folder, and a batch would unlist its cases. Choose another."),
    "folder_of_batch": _("{path} holds a batch that was run on files. Give the listener a folder of its own."),
    "own_results": _("CTAssist made this series itself."),
    "no_ct_slices": _("This series holds reports or contours, not CT slices."),
    "reformat": _("This series is a reformat or a projection, not the scan's own slices."),
    "few_slices": _("This series has fewer than {limit} slices."),
    "no_longer_a_scan": _("Further images of its series came, and these are no longer a scan of their own."),
    "nothing_to_send": _("{path} holds no nodule or optic results."),
    "no_objects_to_send": _("It has no DICOM objects to send: its CT was not DICOM, or they were removed."),
    "unsigned_not_sent": _("Nodule results are sent only once they are signed."),
    "incomplete_not_sent": _("Its series may be incomplete. Send the whole series again, or review the case first."),
    "changed_not_sent": _("Its files were changed in another program. Open the results, and save them."),
    "no_connection": _("{to} cannot be reached."),
    "no_tls_connection": _("{to} cannot be reached, or the TLS handshake failed. Check its certificate and name."),
    "association_rejected": _("{to} rejected the association: {cause}."),
    "no_answer": _("{to} did not answer, or broke off. It may demand TLS, or another certificate."),
    "class_not_accepted": _("{to} does not accept {name}."),
    "store_refused": _("{to} refused an object, with the status {status}."),
}
