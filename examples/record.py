"""Record an episode with Gymnasium's wrappers, as walk.mp4."""

import gymnasium as gym
import imageio.v3 as iio
from gymnasium.wrappers import RecordEpisodeStatistics, RenderCollection, TimeLimit

FORWARD = 1

env = gym.make("mfgym:MemoryForcingMinecraft-v0", render_mode="rgb_array")
env = RenderCollection(RecordEpisodeStatistics(TimeLimit(env, 20)))
env.reset(seed=0)
info = {}
while "episode" not in info:
    *_, info = env.step(FORWARD)
print(f"return {info['episode']['r']} in {info['episode']['l']} steps")
with open("walk.mp4", "xb") as file:
    iio.imwrite(file, env.render(), plugin="pyav", extension=".mp4", codec="libx264", fps=20)
