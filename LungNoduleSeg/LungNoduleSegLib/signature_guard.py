"""Asks before a signed report is changed: in the panel, and in Segment Editor, which knows of no signature."""

import contextlib
from dataclasses import dataclass
from functools import cache

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from ctassist.errors import InputError
from ctassist.nodule.review.signature import Signature
from CTAssistLib import dialogs
from CTAssistLib.segments import clear_editor_history
from LungNoduleSegLib.worksheet import CT_ROLE, Segmentation, worksheet_of

EDITS = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved", "SegmentModified")


def wants_to_amend(signature: Signature) -> bool:
    question = _("{name} signed this report on {time}. Amend it? The signed version is kept.")
    return dialogs.confirm(question.format(name=signature.name, time=signature.minute))


@dataclass(frozen=True)
class SignedState:
    """A segmentation as it was signed. Its attributes hold the records."""

    signature: Signature
    segments: slicer.vtkSegmentation
    attributes: dict[str, str]

    @classmethod
    def of(cls, node: Segmentation, signature: Signature) -> "SignedState":
        segments = slicer.vtkSegmentation()
        segments.DeepCopy(node.GetSegmentation())
        return cls(signature, segments, {name: node.GetAttribute(name) for name in node.GetAttributeNames()})

    def restore(self, node: Segmentation) -> None:
        with slicer.util.NodeModify(node):
            node.GetSegmentation().DeepCopy(self.segments)
            for name, text in self.attributes.items():
                node.SetAttribute(name, text)
        clear_editor_history(node)


class SignatureGuard(VTKObservationMixin):
    """Keeps a copy of each signed segmentation that an editor has chosen, and puts it back unless the reader amends.

    An edit through the logic has ended the signature before this looks, so nothing is asked about that.
    """

    def __init__(self) -> None:
        super().__init__()
        self._signed: dict[Segmentation, SignedState] = {}
        self._is_asking = False
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._check)
        self._check()

    def _check_soon(self, *_event: object) -> None:
        self._timer.start(0)

    def _check(self) -> None:
        scene = slicer.mrmlScene
        if self._is_asking or scene.IsBatchProcessing():
            return
        self.removeObservers()
        for event in (scene.NodeAddedEvent, scene.EndBatchProcessEvent):
            self.addObserver(scene, event, self._check_soon)
        editors = slicer.util.getNodesByClass("vtkMRMLSegmentEditorNode")
        for editor in editors:
            self.addObserver(editor, "ModifiedEvent", self._check_soon)
        chosen = {editor.GetSegmentationNode() for editor in editors} - {None}
        earlier, self._signed = self._signed, {}
        for node in chosen:
            if node.GetNodeReference(CT_ROLE):
                for event in ("ModifiedEvent", *(getattr(slicer.vtkSegmentation, name) for name in EDITS)):
                    self.addObserver(node, event, self._check_soon)
                # The panel reports a record that cannot be read.
                with contextlib.suppress(InputError):
                    self._compare(node, earlier.get(node))

    def _compare(self, node: Segmentation, state: SignedState | None) -> None:
        worksheet = worksheet_of(node.GetNodeReference(CT_ROLE))
        signature = worksheet.exam().signature
        if signature is None:
            return
        state = (
            state if state and state.signature.time == signature.time and state.signature.uid == signature.uid else None
        )
        if worksheet.assessment().signature:
            self._signed[node] = state or SignedState.of(node, signature)
        elif state:
            self._is_asking = True
            try:
                if wants_to_amend(signature):
                    worksheet.settle()
                else:
                    state.restore(node)
            finally:
                self._is_asking = False
                self._check_soon()


def guard_signatures() -> None:
    """Starts the one guard, which lasts as long as Slicer: a scene can be edited without this module's panel."""
    _guard()


@cache
def _guard() -> SignatureGuard:
    return SignatureGuard()
