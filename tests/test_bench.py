from dataclasses import replace

from mfgym.bench.config import BenchConfig
from mfgym.bench.run import bench, report

STEPS = []


def peer():
    return lambda: STEPS.append(1)


def test_cases_print_their_rows(tiny_file, capfd):
    config = BenchConfig((), str(tiny_file), "cpu", 2, (2,), 2, 4, peer=(f"{__name__}:peer",))
    for case in ("env", "peer", "stages", "batch", "sb3", "viewer", "moments", "long"):
        report(case, config)
    bench(replace(config, cases=("import",)))
    lines = capfd.readouterr().out.splitlines()
    names = [line[:40].strip() for line in lines]
    assert {"env, onward walk", "stage: denoise", "SB3, batch of 2", "first step"} < set(names)
    assert len(names) == 28
    assert [line[:40].strip() for line in lines if line.endswith("x")] == [
        f"in turns: {name}" for name in names[:3]
    ]
    assert STEPS
