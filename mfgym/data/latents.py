"""The latents stage: each usable frame, encoded once for each VAE and frame size."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor

import numpy as np
import torch

from mfgym.data import shelf
from mfgym.data.episode import Episode
from mfgym.data.store import Store, run_stage
from mfgym.model.codec import Codec
from mfgym.model.config import LATENT_PATCH
from mfgym.model.device import fastest_autocast
from mfgym.model.inputs import encode_colour

_CHUNK = 32


class Latents:
    def __init__(self, codec: Codec, size: tuple[int, int]) -> None:
        self.stage = f"latents-{size[1]}x{size[0]}-{codec.fingerprint()}"
        self._shape = codec.channels, size[0] // LATENT_PATCH, size[1] // LATENT_PATCH
        self._size = size

    def add(self, codec: Codec, store: Store, shard: tuple[int, int], pool: Executor) -> None:
        """For the episodes of one shard that lack them."""

        def encoded(episode: Episode) -> Iterator[tuple[int, bytes]]:
            usable = np.flatnonzero(episode.log()[0].usable).tolist()
            for start in range(0, len(usable), _CHUNK):
                frames = usable[start : start + _CHUNK]
                rgb = torch.from_numpy(episode.pictures(frames, self._size))
                with fastest_autocast(codec.vae.device):
                    latents = codec.encode(encode_colour(rgb)).cpu().numpy().astype("<f2")
                yield from zip(frames, map(np.ndarray.tobytes, latents), strict=True)

        def work(episode: Episode) -> None:
            with shelf.writing(episode.stage(self.stage)) as file:
                file.put(encoded(episode))

        run_stage("latents", store.lacking(self.stage, shard), work, pool)

    def read(self, episode: Episode, frames: Iterable[int]) -> np.ndarray:
        with shelf.reading(episode.stage(self.stage)) as file:
            rows = [np.frombuffer(data, "<f2") for data in file.frames(frames)]
            return np.stack([row.reshape(self._shape) for row in rows])
