"""Retrieval and the guide on batches of tensors with fixed shapes, as a CUDA graph needs.

The compiled loops in `mfgym.memory` are the reference, and are many times faster on a CPU.
"""
