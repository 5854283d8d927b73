"""Exports, each after a question about whatever is broken, empty or unreviewed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
from slicer.i18n import tr as _

from ctassist.io.dicom.rtstruct_read import StructureSet
from ctassist.optic import OpticContours
from CTAssistLib import dialogs
from CTAssistLib.database import add_to_database
from CTAssistLib.new_folder import new_folder_in
from CTAssistLib.nodes import Segmentation
from CTAssistLib.sending import SendButton
from CTAssistLib.sharing import share_button, share_scene
from CTAssistLib.sources import dicom_files
from CTAssistLib.widgets import column, main_button, row, tool_button
from OpticNerveSegLib import folders, store
from OpticNerveSegLib.context import Context
from OpticNerveSegLib.structure_sets import sets_in_database


def finish_typing() -> None:
    """Applies a margin that is still being typed. Pressing a tool button does not, as it takes no focus."""
    field = qt.QApplication.focusWidget()
    if field:
        field.clearFocus()


class ExportBox:
    """`save_button` is not in `widget`: the panel puts it beside Open."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.export_button = main_button(_("Export RTSTRUCT"), lambda: self._export(self._write_rtstruct))
        self.extend_button = tool_button(
            _("Add to existing"),
            "copy",
            self._offer_sets,
            tip=_("Add to a copy of an existing RTSTRUCT"),
        )
        self.sets_menu = qt.QMenu(self.extend_button)
        self.seg_button = tool_button(
            _("SEG"), "send", lambda: self._export(self._write_seg), tip=_("Export DICOM SEG")
        )
        self.save_button = tool_button(
            _("Save"), "save", lambda: context.attempt(self._save), tip=_("Save as a results folder, to open again")
        )
        self.share_button = share_button(lambda: context.attempt(self._share))
        buttons = row()
        buttons.addWidget(self.export_button, 1)
        for widget in (self.extend_button, self.seg_button, self.share_button):
            buttons.addWidget(widget)
        self.send = SendButton()
        self._exported: object = None
        self.widget = column(buttons, self.send.widget)

    def show(self, contours: OpticContours | None, can_save: bool) -> None:
        self.save_button.visible = can_save and contours is not None
        # A file that has fallen behind the contours, or is another patient's, is not offered.
        if self._exported and (contours is None or self._exported != self._state_of(contours)):
            self._exported = None
            self.send.offer([])

    def _state_of(self, contours: OpticContours) -> object:
        return self._context.run(), store.fingerprint(contours)

    def _offer_sets(self) -> None:
        """Lists the CT's structure sets in the DICOM database, the clinic's own first."""
        run = self._context.run()
        sets = sets_in_database(store.ct_of(run)) if run else []
        if not sets:
            self._export(self._extend)
            return
        self.sets_menu.clear()
        for structure_set in sorted(sets, key=lambda each: (each.has_ours, each.is_ours_alone)):
            write = partial(self._write_rtstruct, add_to=structure_set.path)
            self.sets_menu.addAction(_title_of(structure_set)).connect("triggered()", partial(self._export, write))
        self.sets_menu.addSeparator()
        self.sets_menu.addAction(_("From a file...")).connect("triggered()", partial(self._export, self._extend))
        self.sets_menu.popup(self.extend_button.mapToGlobal(qt.QPoint(0, self.extend_button.height)))

    def _export(self, write: Callable[[Segmentation], None]) -> None:
        finish_typing()
        run = self._context.run()
        if run:
            write = write if dicom_files(store.ct_of(run)) else self._write_segmentation
            self._context.attempt(lambda: write(run) if self._may_export(run) else None)

    def _may_export(self, run: Segmentation) -> bool:
        concerns = self._context.logic.exportConcerns(run)
        return not concerns or dialogs.confirm("\n\n".join([_("Export in spite of this?"), *concerns]))

    def _extend(self, run: Segmentation) -> None:
        existing = dialogs.open_path(self.widget, _("The structure set to copy"))
        if existing:
            self._write_rtstruct(run, existing)

    def _write_rtstruct(self, run: Segmentation, add_to: Path | None = None) -> None:
        path = dialogs.save_path(self.widget, _("Export RTSTRUCT"), "rtstruct.dcm")
        if path:
            names = ", ".join(self._context.logic.exportRtstruct(run, path, add_to))
            self._written(run, path, _("Wrote {names} to {file}, unapproved.").format(names=names, file=path.name))

    def _write_seg(self, run: Segmentation) -> None:
        path = dialogs.save_path(self.widget, _("Export DICOM SEG"), "optic-seg.dcm")
        if path:
            self._context.logic.exportSeg(run, path)
            self._written(run, path, _("Wrote {file}.").format(file=path.name))

    def _written(self, run: Segmentation, path: Path, text: str) -> None:
        if add_to_database([path]):
            text += " " + _("The DICOM database has it too.")
        self._exported = self._state_of(store.read_run(run))
        self.send.offer([path])
        self._context.say(text)

    def _write_segmentation(self, run: Segmentation) -> None:
        reason = _("This CT was not loaded through the DICOM module, so no RTSTRUCT or SEG can refer to it.")
        self._context.say(reason)
        path = dialogs.save_path(self.widget, _("No DICOM source: save a segmentation file instead"), "optic.seg.nrrd")
        if path:
            self._context.logic.saveSegmentation(run, path)
            self._context.say(reason + " " + _("Wrote {file}.").format(file=path.name))

    def _save(self) -> None:
        finish_typing()
        run = self._context.run()
        if run is None:
            return
        folder = folders.folder_of(run)
        if folder is None or not folder.is_dir():
            chosen = dialogs.choose_folder(self.widget, _("Where to make the results folder"))
            folder = chosen and new_folder_in(chosen, "optic")
        if folder:
            remarks = self._context.logic.saveResults(run, folder)
            self._context.say(" ".join([_("Saved to {folder}.").format(folder=folders.folder_of(run)), *remarks]))

    def _share(self) -> None:
        finish_typing()
        run = self._context.run()
        if run:
            self._context.say(share_scene(self.widget, lambda folder: folders.write_copy(run, folder)))


def _title_of(structure_set: StructureSet) -> str:
    day, _space, time = structure_set.made.partition(" ")
    made = f"{day[:4]}-{day[4:6]}-{day[6:]} {time[:2]}:{time[2:4]}" if day else ""
    count = _("structures: {count}").format(count=structure_set.count)
    parts = [structure_set.label, made, count, _("has CTAssist's contours already") if structure_set.has_ours else ""]
    return ", ".join(filter(None, parts)).replace("&", "&&")
