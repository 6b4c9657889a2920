from mfgym.bench.config import BenchConfig
from mfgym.bench.run import bench

STEPS = []


def peer():
    return lambda: STEPS.append(1)


def test_every_case_prints_its_rows(tiny_file, capsys):
    cases = ("env", "peer", "stages", "batch", "sb3", "viewer", "moments", "long")
    bench(BenchConfig(cases, str(tiny_file), "cpu", 2, (2,), 4, peer=f"{__name__}:peer"))
    names = [line[:40].strip() for line in capsys.readouterr().out.splitlines()[2:]]
    assert {"env, onward walk", "stage: denoise", "SB3, batch of 2", "first step"} < set(names)
    assert len(names) == 19
    assert STEPS
