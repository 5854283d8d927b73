"""The ways to upscale. Each has its own network."""

from dataclasses import dataclass

from ctassist.errors import InputError

NEIGHBOURS = 2


@dataclass(frozen=True)
class Mode:
    scale: int
    through_plane: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.scale, int) or self.scale not in ((2, 4) if self.through_plane else (2, 4, 8)):
            raise InputError("bad_scale", scale=self.scale)

    @property
    def job(self) -> str:
        """As weights files name it."""
        return f"upscale-{'z' if self.through_plane else 'x'}{self.scale}"

    @property
    def factors(self) -> tuple[int, int, int]:
        """For slices, rows and columns."""
        return (self.scale, 1, 1) if self.through_plane else (1, self.scale, self.scale)

    def context(self, index: int, slices: int) -> list[int]:
        """The slices that the network sees for one; at the ends of a scan the last is repeated."""
        reach = NEIGHBOURS if self.through_plane else 0
        return [min(max(k, 0), slices - 1) for k in range(index - reach, index + reach + 1)]


MODES = (Mode(2), Mode(4), Mode(8), Mode(2, True), Mode(4, True))
