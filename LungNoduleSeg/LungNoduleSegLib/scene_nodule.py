"""What the logic's methods take and return for a nodule."""

from dataclasses import dataclass, field

from ctassist.nodule import Finding, Nodule
from ctassist.nodule.review.records import NoduleRecord
from ctassist.nodule.segmentation.correction import looseness_of
from ctassist.nodule.segmentation.doubts import Doubt
from ctassist.scan import Mask, Point
from LungNoduleSegLib.worksheet import SceneWorksheet, Segmentation, Volume


@dataclass(frozen=True)
class SceneNodule:
    """A nodule in the scene, with its `Finding` at the time of listing. Points are world RAS mm."""

    volumeNode: Volume = field(repr=False)
    segmentationNode: Segmentation = field(repr=False)
    segmentId: str
    name: str
    measurements: Nodule | None
    """None if the segment was erased."""
    entry: Finding | None = field(repr=False, compare=False)
    """Its type, solid part, image number and annotations."""
    record: NoduleRecord = field(repr=False, compare=False)

    @classmethod
    def of(cls, worksheet: SceneWorksheet, key: str) -> "SceneNodule":
        finding = worksheet.finding(key)
        return cls(
            worksheet.volume,
            worksheet.node,
            key,
            worksheet.name(key),
            finding.nodule if finding else None,
            finding,
            worksheet.record(key),
        )

    @property
    def mask(self) -> Mask:
        return self.measurements.mask if self.measurements else Mask.empty()

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return self.measurements.doubts if self.measurements else ()

    @property
    def edited(self) -> bool:
        """Whether the mask differs from the network's first outline, or an axis was placed by hand."""
        return self.entry is None or self.entry.nodule.edited or bool(self.entry.dragged)

    @property
    def click_mm(self) -> Point:
        return self.record.history.click_mm

    @property
    def weights(self) -> str:
        return self.record.history.weights

    @property
    def looseness(self) -> float:
        return looseness_of(self.record.history.steps)
