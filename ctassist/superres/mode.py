"""The ways to upscale. Each has its own network."""

from dataclasses import dataclass

from ctassist.errors import InputError

NEIGHBOURS = 2


@dataclass(frozen=True)
class Mode:
    """Dividing each pixel by `scale`, or with `through_plane` each slice."""

    scale: int
    through_plane: bool = False

    def __post_init__(self) -> None:
        scales = (2, 4) if self.through_plane else (2, 4, 8)
        if not isinstance(self.scale, int) or self.scale not in scales:
            raise InputError("bad_scale", scale=self.scale)

    @property
    def tag(self) -> str:
        """The mode in file and series names, such as 'x2', or 'z4' for slices."""
        return f"z{self.scale}" if self.through_plane else f"x{self.scale}"

    @property
    def job(self) -> str:
        """The job's name in weights files."""
        return f"upscale-{self.tag}"

    @property
    def factors(self) -> tuple[int, int, int]:
        """How many times as many slices, rows and columns the output has."""
        return (self.scale, 1, 1) if self.through_plane else (1, self.scale, self.scale)

    def context(self, index: int, slices: int) -> list[int]:
        """Lists the slices that the network sees for one; at the ends of a scan the last is repeated."""
        reach = NEIGHBOURS if self.through_plane else 0
        return [min(max(k, 0), slices - 1) for k in range(index - reach, index + reach + 1)]


MODES = (Mode(2), Mode(4), Mode(8), Mode(2, True), Mode(4, True))
