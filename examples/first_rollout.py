"""Walk and turn in one dream, then in four at once."""

import gymnasium as gym

FORWARD, TURN_RIGHT = 1, 6

env = gym.make("mfgym:MemoryForcingMinecraft-v0")
frame, info = env.reset(seed=0)
for action in [FORWARD] * 10 + [TURN_RIGHT] * 3:
    frame, reward, terminated, truncated, info = env.step(action)
print(f"a {frame.shape} frame from {info['pose'].round(1)}, with {info['keyframes']} keyframes")

envs = gym.make_vec("mfgym:MemoryForcingMinecraft-v0", num_envs=4)
frames, infos = envs.reset(seed=0)
for _ in range(3):
    frames, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
print(f"a batch of {frames.shape}")
