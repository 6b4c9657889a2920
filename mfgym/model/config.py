"""The shape of a network, and the presets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelConfig:
    height: int = 56
    width: int = 96
    channels: tuple[int, ...] = (48, 96)
    """Widths of the convolutional stages. Each halves the picture, and tokens halve it again."""
    dim: int = 192
    layers: int = 4
    heads: int = 2
    memory_dim: int = 64
    """Width of retrieved frames' tokens, and of the attention to them."""
    memory_grid: tuple[int, int] = (4, 6)
    """Rows and columns of tokens in one retrieved frame."""
    window: int = 16
    """Frames in the context: half recent, and half either retrieved or earlier."""
    faithful: bool = False
    """The paper's own model: it has no guide, predicts the noise, and leaves depth to another."""
    sketched: bool = False
    """Whether it can paint over a sketch of the land, as well as draw without one."""
    antialiased: bool = False
    """Whether it paints a sketch with four samples a pixel, or with one."""
    land: int = 0
    """Width of the networks that invent the land to sketch; 0 if it has none."""

    def __post_init__(self) -> None:
        sizes = [self.height, self.width, self.dim, self.layers, self.heads, self.memory_dim]
        sizes += [self.window, len(self.channels), *self.channels, *self.memory_grid]
        if not all(type(size) is int and 0 < size <= 4096 for size in sizes):
            raise ValueError(f"model sizes must be whole numbers from 1 to 4096: {self}")
        patch, (rows, columns) = 2 << len(self.channels), self.memory_grid
        if self.height % patch or self.width % patch or self.height % rows or self.width % columns:
            raise ValueError(f"frames must divide into {patch}-pixel tokens and into memory_grid")
        if any(type(flag) is not bool for flag in (self.faithful, self.sketched, self.antialiased)):
            raise ValueError(f"faithful, sketched and antialiased must be true or false: {self}")
        if self.faithful and self.sketched:
            raise ValueError("a faithful model reads no sketch")
        if type(self.land) is not int or not 0 <= self.land <= 4096 * self.sketched:
            raise ValueError(f"land must be from 0 to 4096, and 0 unless sketched: {self}")
        if self.dim % (6 * self.heads) or self.window % 2:
            raise ValueError("dim must be a multiple of 6 x heads, and window must be even")

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of tokens in one frame."""
        patch = 2 << len(self.channels)
        return self.height // patch, self.width // patch


PRESETS = {
    "tiny": ModelConfig(40, 48, (8, 16), dim=24, layers=2, heads=2, memory_dim=8),
    "small": ModelConfig(),
    "base": ModelConfig(112, 192, (64, 128), 384, 6, 4, memory_dim=128, memory_grid=(7, 12)),
}
