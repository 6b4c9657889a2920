"""A learned Minecraft-style world as a Gymnasium env. Importing this registers both ids."""

from importlib.util import find_spec

# Training needs no Gymnasium, and GPU hosts may lack it.
if find_spec("gymnasium"):
    import gymnasium

    gymnasium.register(
        "MemoryForcingMinecraft-v0",
        "mfgym.env.dream:DreamEnv",
        vector_entry_point="mfgym.env.vector:dreams",
    )
    gymnasium.register(
        "VoxelMinecraft-v0",
        "mfgym.env.voxel:VoxelEnv",
        vector_entry_point="mfgym.env.vector:voxel_worlds",
    )
