"""The denoiser: a convolutional stem and decoder around a block-causal diffusion transformer."""

import math
import zlib
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mfgym.geometry import camera
from mfgym.geometry.view import SKY, SURFACES, View, stack
from mfgym.land.clouds import CloudModel
from mfgym.land.network import LandModel
from mfgym.model.codec import Codec
from mfgym.model.config import ModelConfig
from mfgym.model.head import Head, NoiseHead, Prediction, Scene
from mfgym.model.inputs import (
    FAR,
    MOTION_SIZE,
    Conditions,
    Geometry,
    decode_colour,
    encode_colour,
    encode_frame,
    planes,
)
from mfgym.model.layers import Block, Context, Patches, Residual, Rope, fold, unfold
from mfgym.model.previous import Previous
from mfgym.model.trunks import TrunkHead
from mfgym.neural import norm, zeroed

_EMBEDDING, _LEVEL_RATES = 96, 6
_GRID_REACH = 24.0  # blocks; farther ones are too small to line anything up with
# The guide, its quality and labels, the ray, and the sine and cosine of the place in a block.
_GUIDE_CHANNELS = 4 + 4 + SURFACES + 3 + 3 + 6
# Colour, depth, labels, distance, and whether the guide showed something else.
_SKETCH_CHANNELS = 4 + SURFACES + 3 + 1 + 1
_AGREES = 0.12  # the guide shows the sketch's surface if their depths are within this share


class Denoiser(nn.Module):
    """Predicts clean colour and depth from a frame with a noise level for each."""

    token_rays: Tensor
    starts: View | None = None
    """Stacked frames for episodes to start from, if it learned from recordings."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        size, first = config.size, (*config.channels, config.dim)[0]
        widths = list(pairwise((*config.channels, config.dim)))
        self.embed_motion = nn.Linear(MOTION_SIZE, _EMBEDDING)
        self.embed_levels = nn.Linear(4 * _LEVEL_RATES, _EMBEDDING)
        self.mix = nn.Linear(_EMBEDDING, _EMBEDDING)
        self._read = config.latent or (3 if config.faithful else 4)  # channels of a frame
        self.stem_guide = None if config.faithful else Patches(_GUIDE_CHANNELS, first)
        self.stem_sketch: nn.Linear | None = None
        self.stem_noisy = Patches(self._read, first, (1, 1) if config.latent else (2, 2))
        self.stem_modulation = zeroed(nn.Linear(_EMBEDDING, 2 * first))
        self.encoders = nn.ModuleList(Residual(width) for width in config.channels)
        self.downs = nn.ModuleList(nn.Linear(4 * fine, coarse) for fine, coarse in widths)
        self.rope = Rope(config)
        self.blocks = nn.ModuleList(Block(config, i, _EMBEDDING) for i in range(config.layers))
        self.ups = nn.ModuleList(nn.Linear(coarse, 4 * fine) for fine, coarse in widths)
        self.decoders = nn.ModuleList(Residual(width) for width in config.channels)
        focal = camera.focal_length(config.height)
        self.head = NoiseHead(first, config.latent) if config.faithful else Head(first, focal)
        patch = (config.height // config.memory_grid[0], config.width // config.memory_grid[1])
        patch = (1, 1) if config.latent else patch
        self.memory_patch = Patches(self._read, 2 * config.memory_dim, patch)
        self.memory_token = nn.Linear(2 * config.memory_dim, config.memory_dim)
        self.land = LandModel(config.land) if config.land else None
        self.clouds = CloudModel(size) if config.clouds else None
        self.trunks = TrunkHead() if config.trunks else None
        self.codec = Codec(config.vae) if config.vae else None

        # Kept out of the buffers, which follow the weights into low precision.
        self._pixel_rays = torch.tensor(
            camera.pixel_rays(*size).reshape(-1, 3).T.copy(), dtype=torch.float32
        )
        rays = camera.pixel_rays(*size, *config.grid).reshape(-1, 3)
        lines = torch.tensor(camera.plucker(np.zeros(5), np.zeros(5), rays), dtype=torch.float32)
        self.register_buffer("token_rays", lines, persistent=False)
        if config.sketched:
            self.add_sketch()
        self.previous: Previous | None = None
        self.set_game(config.game)

    @property
    def device(self) -> torch.device:
        return self.mix.weight.device

    @property
    def dtype(self) -> torch.dtype:
        return self.mix.weight.dtype

    def fingerprint(self) -> int:
        """A checksum that any training changes, as does another precision."""
        parts = [self.mix.weight, *([self.land.rise.weight] if self.land else [])]
        values = torch.cat([part.detach().flatten() for part in parts])
        return zlib.crc32(values.cpu().float().numpy().tobytes())

    def add_sketch(self) -> None:
        """Give the network the weights that read a sketch. They start at zero."""
        assert isinstance(self.head, Head)
        self.config = replace(self.config, sketched=True)
        self.stem_sketch = zeroed(Patches(_SKETCH_CHANNELS, self.config.channels[0]))
        self.head.add_tinted_table()

    def set_game(self, game: bool) -> None:
        """Add or remove the weights that read the previous frame. They start at zero."""
        self.config = replace(self.config, game=game)
        if not game or self.config.faithful:
            self.previous = None
        elif self.previous is None:
            self.previous = Previous(self.config.channels[0]).to(self.device)

    def set_land(self, land: LandModel | None) -> None:
        self.land = land
        self.config = replace(self.config, land=land.rise.in_features if land else 0)

    def set_clouds(self, clouds: CloudModel | None) -> None:
        self.clouds, self.config = clouds, replace(self.config, clouds=clouds is not None)

    def set_trunks(self, head: TrunkHead | None) -> None:
        self.trunks, self.config = head, replace(self.config, trunks=head is not None)

    def frames(self, views: list[View]) -> Tensor:
        """What is denoised."""
        rgb, depth = map(torch.from_numpy, stack(views)[1:3])
        if self.codec is not None:
            return self.codec.encode(encode_colour(rgb))
        return encode_frame(rgb, depth).to(self.device)

    def pictures(self, frames: Tensor) -> Tensor:
        return decode_colour(frames if self.codec is None else self.codec.decode(frames))

    def prepare(self, known: Conditions) -> Scene:
        """The work on a frame that does not depend on its noise."""
        embedding = self.embed_motion(known.motion.to(self.dtype))
        if self.stem_guide is None:
            nothing = embedding.new_zeros(())
            return Scene._make([nothing, embedding, *[nothing] * 6, None, None, None])
        quality = planes(known.quality) / 255
        seen, exact = quality[:, :1], quality[:, 3:]
        if known.sketch is not None:
            tint, drawn = known.sketch
            near = (known.depth - drawn.depth).abs() < _AGREES * drawn.depth
            quality = quality * (near & (known.surface == drawn.surface))[:, None]
            seen, differs = quality[:, :1], seen - quality[:, :1]
        guide = seen * encode_frame(known.rgb, known.depth)
        labels = seen * _one_hot(known.surface, known.face)
        self._pixel_rays = self._pixel_rays.to(self.device)
        with torch.autocast(self.device.type, enabled=False):
            rays = known.rotation @ self._pixel_rays
        rays, origin = rays.unflatten(2, known.depth.shape[1:]), known.origin[..., None, None]
        # Where the guide has no depth, level ground is the best guess at where blocks meet.
        level = camera.EYE_HEIGHT / (-rays[:, 1:2]).clamp(min=1e-3)
        depth = drawn.depth[:, None] if known.sketch else level.lerp(known.depth[:, None], seen)
        depth = depth.clamp(max=_GRID_REACH)
        phase, fade = 2 * math.pi * torch.addcmul(origin, depth, rays), 1 - depth / _GRID_REACH
        channels = [guide, quality, labels, rays, fade * phase.sin(), fade * phase.cos()]
        features = self.stem_guide(torch.cat(channels, 1))
        scene = Scene(features, embedding, guide, seen, exact, labels, rays, origin)
        if self.previous is not None:
            more, previous = self.previous.read(known, guide, self.config.hud)
            scene = scene._replace(features=features + more, previous=previous)
        if known.sketch is None:
            return scene
        assert self.stem_sketch is not None
        frame, land = encode_frame(tint, drawn.depth), drawn.surface[:, None] != SKY
        distance = drawn.depth[:, None] * rays.square().sum(1, keepdim=True).sqrt() / FAR
        channels = [frame, _one_hot(drawn.surface, drawn.face), 2 * distance.clamp(max=1), differs]
        features = scene.features + self.stem_sketch(torch.cat(channels, 1))
        return scene._replace(features=features, tint=land * (frame[:, :3] + 1) / 2, geometry=drawn)

    def encode_memory(self, frames: Tensor) -> Tensor:
        """Pose-free tokens (n, tokens, memory_dim) of retrieved frames."""
        patches = self.memory_patch(frames[:, : self._read])
        return norm(self.memory_token(F.silu(patches))).flatten(1, 2)

    def remembered(self, views: list[View]) -> Tensor:
        return self.encode_memory(self.frames(views))

    def memory_keys(self, tokens: Tensor, rays: Tensor) -> list[tuple[Tensor, Tensor]]:
        """`Context.retrieved`, from tokens and their rays (n, frames, tokens, ...)."""
        tokens, rays = tokens.flatten(1, 2), rays.flatten(1, 2).to(tokens)
        return [block.memory(tokens, rays) for block in self.blocks]  # type: ignore[operator]

    def forward(
        self,
        noisy: Tensor,
        levels: Tensor,
        scene: Scene,
        context: Context,
        truth: Geometry | None = None,
    ) -> Prediction:
        """`levels` (n, 2) are the colour's and the depth's, from 0 (clean) to 1 (pure noise)."""
        x, skips, embedding = self.encode(noisy, levels, scene)
        for block in self.blocks:
            x = block(x, embedding, self.token_rays, context)
        x = self.decode(x, skips)
        if isinstance(self.head, NoiseHead):
            return self.head.predict(x, noisy, levels)
        prediction = self.head(x, scene, truth, self.config.antialiased)
        if self.previous is None or scene.previous is None:
            return prediction
        return prediction._replace(frame=self.previous.blend(prediction.frame, x, scene.previous))

    def encode(
        self, noisy: Tensor, levels: Tensor, scene: Scene
    ) -> tuple[Tensor, list[Tensor], Tensor]:
        rates = 1.6 ** torch.arange(_LEVEL_RATES, dtype=levels.dtype, device=levels.device)
        angles = (levels[..., None] * rates).flatten(1)
        waves = torch.cat([angles.sin(), angles.cos()], -1).to(self.dtype)
        embedding = F.silu(self.mix(F.silu(scene.embedding + self.embed_levels(waves))))[:, None]
        shift, scale = self.stem_modulation(embedding)[:, None].chunk(2, -1)
        x = self.stem_noisy(2 * noisy[:, : self._read])
        x = torch.addcmul(scene.features + shift, x, 1 + scale)
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(fold(skips[-1]))
        return x.flatten(1, 2), skips, embedding

    def decode(self, x: Tensor, skips: list[Tensor]) -> Tensor:
        x = norm(x).unflatten(1, self.config.grid)
        for i in reversed(range(len(skips))):
            x = self.decoders[i](unfold(self.ups[i](x)) + skips[i])
        return x


def _one_hot(surface: Tensor, face: Tensor) -> Tensor:
    classes = torch.arange(SURFACES, dtype=torch.uint8, device=surface.device)[:, None, None]
    return torch.cat([surface[:, None] == classes, face[:, None] == classes[:3]], 1).float()
