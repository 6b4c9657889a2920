"""Speed and memory of each interface: `python -m mfgym.bench`."""
