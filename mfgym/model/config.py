"""The shape of a network, and the presets."""

from dataclasses import dataclass, fields
from typing import Literal

PresetName = Literal["tiny", "small", "base", "paper"]

LATENT_PATCH = 16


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
    clouds: bool = False
    """Whether it has the model that invents the sky over that land."""
    trunks: bool = False
    """Whether it has the head that judges how near tree trunks are, which `find_tree` needs."""
    latent: int = 0
    """Channels of a VAE's tokens, which then replace the convolutional stages; 0 for pixels."""
    vae: str = ""
    """That VAE's settings, as JSON."""
    retrieves: bool = True
    """Whether it has trained with retrieved frames. If not, it has `temporal` memory alone."""
    hud: bool = False
    """Whether it draws Minecraft's hotbar and hand, which the memory must not take for blocks."""
    game: bool = False
    """Whether it learned from the game, where a body has momentum and blocks come and go."""

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if type(field.default) is bool and type(value) is not bool:
                raise ValueError(f"{name} must be true or false, not {value!r}")
            if type(field.default) in (int, tuple):
                least = 0 if field.default == 0 else 1
                sizes = value if type(field.default) is tuple else [value]
                if not all(type(size) is int and least <= size <= 4096 for size in sizes):
                    raise ValueError(f"{name} must be whole, from {least} to 4096, not {value!r}")
        if not (self.latent or self.channels):
            raise ValueError("a model on pixels needs channels")
        patch, (rows, columns) = self._patch, self.memory_grid
        if self.height % patch or self.width % patch or self.height % rows or self.width % columns:
            raise ValueError(f"frames must divide into {patch}-pixel tokens and into memory_grid")
        if self.latent and (self.channels or not self.faithful or self.memory_grid != self.grid):
            raise ValueError("a model on latents is faithful, with no stages and whole memories")
        if self.faithful and self.sketched:
            raise ValueError("a faithful model reads no sketch")
        if self.land and not self.sketched:
            raise ValueError("a model with land must be sketched")
        if self.dim % (6 * self.heads) or self.window % 2:
            raise ValueError("dim must be a multiple of 6 x heads, and window must be even")

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of tokens in one frame."""
        return self.height // self._patch, self.width // self._patch

    @property
    def memory(self) -> Literal["geometry", "temporal"]:
        """The best memory mode that it has learned."""
        return "geometry" if self.retrieves else "temporal"

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def _patch(self) -> int:
        return LATENT_PATCH if self.latent else 2 << len(self.channels)


PRESETS: dict[PresetName, ModelConfig] = {
    "tiny": ModelConfig(40, 48, (8, 16), dim=24, layers=2, heads=2, memory_dim=8),
    "small": ModelConfig(),
    "base": ModelConfig(112, 192, (64, 128), 384, 6, 4, memory_dim=128, memory_grid=(7, 12)),
    "paper": ModelConfig(224, 384, (), 1152, 17, 12, 384, (14, 24), faithful=True, latent=16),
}
