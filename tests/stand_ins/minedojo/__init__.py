"""MineDojo 0.1's interface, with its checks and quirks, over level ground."""

import math

import numpy as np

_BIOMES = (
    "plains sunflower_plains savanna desert ice_plains extreme_hills taiga stone_beach swampland "
    "river beach mesa frozen_ocean forest_hills"
)


def make(task_id, *, cam_interval=15, **settings):
    assert task_id == "open-ended"
    return _Sim(cam_interval, **settings)


class _Sim:
    def __init__(
        self, interval, *, image_size, generate_world_type, specified_biome, world_seed, seed
    ):
        assert generate_world_type == "specified_biome"
        assert specified_biome in _BIOMES.split()
        bins = math.ceil(360 / interval) + 1
        self._sizes, self._interval = np.array([3, 3, 4, bins, bins, 8, 244, 36]), interval
        self._size, self._world = image_size, np.random.default_rng(world_seed or None)
        print("Minecraft is noisy on stdout")

    def reset(self):
        self._pose = np.array([self._world.integers(99) + 0.5, 64, 0.5, 0, 0])
        return self._observe()

    def step(self, action):
        assert action.dtype.kind == "i"
        assert ((action >= 0) & (action < self._sizes)).all()
        self._pose[3:] += action[3:5] * self._interval - 180  # yaw is never wrapped
        self._pose[3] = self._pose[3].clip(-90, 90)
        ahead, right = (0, 1, -1)[action[0]], (0, -1, 1)[action[1]]
        sin, cos = np.sin(np.radians(self._pose[4])), np.cos(np.radians(self._pose[4]))
        self._pose[[0, 2]] += 0.216 * np.array(
            [-sin * ahead - cos * right, cos * ahead - sin * right]
        )
        life = np.float32([20 * (action[5] != 2)])  # dropping stands in for dying
        return self._observe() | {"life_stats": {"life": life}}, 0, False, {}

    def close(self):
        pass

    def _observe(self):
        bottom_up = np.zeros((*self._size, 3), np.uint8)
        bottom_up[self._size[0] // 2 :, :, 2] = 255  # the sky
        bottom_up[..., 0] = self._pose[4] % 360 // 2
        pos, pitch, yaw = np.split(self._pose.astype(np.float32), [3, 4])
        place = {"pos": pos, "pitch": pitch, "yaw": yaw}
        return {"rgb": bottom_up[::-1].transpose(2, 0, 1), "location_stats": place}
