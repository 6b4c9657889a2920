"""The commands that run a store's later stages ahead of training, perhaps on many machines."""

from mfgym.data.config import DepthConfig, EncodeConfig
from mfgym.data.depth import add_depth
from mfgym.data.latents import Latents
from mfgym.data.store import Store
from mfgym.model.codec import Codec
from mfgym.model.config import PRESETS
from mfgym.model.device import pick_device
from mfgym.threads import side_by_side


def run_depth(config: DepthConfig) -> None:
    store = Store(config.store)
    with side_by_side() as pool:
        add_depth(store, config.source, pick_device(config.device), config.shard, pool)
    _tell(store, "depth")


def run_encode(config: EncodeConfig) -> None:
    store, codec = Store(config.store), Codec.load(config.vae).to(pick_device(config.device))
    latents = Latents(codec, PRESETS[config.preset].size)
    with side_by_side() as pool:
        latents.add(codec, store, config.shard, pool)
    _tell(store, latents.stage)


def _tell(store: Store, stage: str) -> None:
    count = len(store.episodes)
    print(f"{store.folder / stage}: {count - len(store.lacking(stage))} of {count} recordings")
