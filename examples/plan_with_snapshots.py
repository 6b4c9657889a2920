"""Find a tree by trying each plan in a copy of the dream, then taking the best."""

import gymnasium as gym
import numpy as np

FORWARD, TURN_LEFT, TURN_RIGHT = 1, 5, 6
PLANS = np.array([[first] + [FORWARD] * 5 for first in (FORWARD, TURN_LEFT, TURN_RIGHT)])

env = gym.make("mfgym:MemoryForcingMinecraft-v0", task="find_tree").unwrapped
copies = gym.make_vec("mfgym:MemoryForcingMinecraft-v0", len(PLANS), task="find_tree")
env.reset(seed=1)
env.step(0)  # draws the land, which the copies then need not
for _ in range(10):
    copies.restore(env.snapshot())
    returns, going = np.zeros(len(PLANS)), np.ones(len(PLANS), bool)
    for actions in PLANS.T:
        _, rewards, terminated, truncated, _ = copies.step(actions)
        returns, going = returns + going * rewards, going & ~(terminated | truncated)
    earned = 0.0
    for action in PLANS[returns.argmax()]:
        _, reward, found, *_ = env.step(action)
        earned += reward
        if found:
            break
    print(f"plan {returns.argmax()}: foresaw {returns.max():.2f}, earned {earned:.2f}")
    if found:
        print("found a tree")
        break
