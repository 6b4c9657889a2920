import json
import pickle
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from recordings import vpt_row, write_log

from mfgym.data import log as logs
from mfgym.data import read_vpt_actions
from mfgym.data.recording import read_log
from mfgym.data.replay import is_game, position_errors
from mfgym.data.revisits import find_revisits
from mfgym.geometry import controls as c
from mfgym.geometry.camera import wrap_degrees

IDLE = [0, 0, 0, 12, 12, 0, 0, 0]
ROWS = [vpt_row(["w", "f3"], dx=i + 0.5, dy=-1) for i in range(6)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def real(samples):
    return [read_log(path) for path in sorted(samples.glob("vpt_*/*.jsonl"))]


def test_real_logs_load_and_their_turns_match_the_yaw(real):
    assert [len(log.actions) for log in real] == [6000, 813, 1199, 918, 1302, 446]
    assert [log.posed for log in real] == [False] + [True] * 5
    assert not any(log.notes for log in real)
    misses = [
        wrap_degrees(np.diff(log.poses[:, 4]) - turns)[turns != 0]
        for log in real[1:]
        for turns in [log.actions[:-1, c.YAW]]
    ]
    assert np.mean(np.abs(np.concatenate(misses)) < 0.02) > 0.95
    assert logs.stretches(real[-1].usable) == [range(1, 291)]


def test_physics_follows_the_game(real):
    with_momentum, without = (
        np.concatenate([position_errors(log, momentum) for log in real[1:]])[:, 0]
        for momentum in (True, False)
    )
    assert len(without) > 1000
    assert np.median(with_momentum) < np.median(without) < 0.5
    assert is_game(real[1:3])


def test_real_oasis_tensors_read_as_torch_reads_them(samples):
    for path in samples.glob("oasis/*.one_hot_actions.pt"):
        np.testing.assert_array_equal(np.sign(read_log(path).actions), torch.load(path).sign())


def test_vpt_rows_become_vectors_with_fractional_degrees(tmp_path):
    actions = read_vpt_actions(write_log(tmp_path / "a.jsonl", ROWS))
    assert actions.shape == (6, 25)
    assert {i: actions[0, i] for i in np.flatnonzero(actions[0])} == pytest.approx(
        {c.FORWARD: 1, c.PITCH: -0.15, c.YAW: 0.075}
    )


def test_stuck_attack_and_the_wheel_are_repaired(tmp_path):
    rows = [vpt_row(buttons=[0], new=[0] * (i in (0, 3)), hotbar=2 + (i > 1)) for i in range(5)]
    actions = read_vpt_actions(write_log(tmp_path / "a.jsonl", rows))
    assert actions[:, c.ATTACK].tolist() == [0, 0, 0, 1, 1]
    assert np.argwhere(actions[:, c.HOTBAR : c.HOTBAR + 9]).tolist() == [[1, 3]]


def test_screens_and_teleports_break_a_stretch(tmp_path):
    rows = [vpt_row(dx=9, isGuiOpen=i == 3, pose=(99 * (i > 6), 64, 0, 0, 725)) for i in range(10)]
    log = read_log(write_log(tmp_path / "a.jsonl", rows))
    assert logs.stretches(log.usable) == [range(1, 3), range(5, 7), range(8, 10)]
    assert (log.actions[3, c.YAW], log.poses[0, 4]) == (0, 5)


def test_a_log_without_poses_gets_them_from_its_actions(tmp_path):
    log = read_log(write_log(tmp_path / "a.jsonl", [vpt_row("w", pose=None)] * 41))
    assert not log.posed
    assert log.poses[40, 2] - log.poses[20, 2] == pytest.approx(4.32, abs=0.01)


@given(
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
    st.sampled_from(["", "\n", "\n \n\n", "\n# end"]),
)
def test_line_ends_a_mark_and_blank_lines_change_nothing(folder, newline, mark, end):
    text = "\ufeff" * mark + "\n".join(map(json.dumps, ROWS)) + end
    (folder / "saved.jsonl").write_text(text, "utf-8", newline=newline)
    clean = read_log(write_log(folder / "clean.jsonl", ROWS))
    np.testing.assert_equal(read_log(folder / "saved.jsonl"), clean)


def test_damage_is_named_and_later_rows_keep_their_frames(tmp_path):
    lines = [json.dumps(row) for row in ROWS + ROWS]
    lines[2], lines[11] = "\0" * 9, lines[11][:30]
    lines[5], lines[8] = json.dumps(ROWS[5] | {"mouse": None}), json.dumps(ROWS[2] | {"yaw": None})
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    log = read_log(path)
    assert log.notes == (
        "the last line, 12, is cut off or damaged",
        "cannot read line 3",
        "null mouse or keyboard in line 6",
        "no valid pose in row 9",
    )
    assert np.flatnonzero(log.usable).tolist() == [1, 4, 5, 7, 10]
    assert log.actions[10, c.YAW] == pytest.approx(4.5 * 0.15)
    with pytest.warns(UserWarning, match="a.jsonl: ") as warned:
        read_vpt_actions(path)
    assert len(warned) == 4


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("keys"), inner),
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from([*ROWS[0], *ROWS[0]["mouse"]]), json_values, min_size=1))
def test_any_value_in_any_field_leaves_a_finite_log(folder, changes):
    odd = ROWS[1] | {"mouse": ROWS[1]["mouse"] | changes} | changes
    log = read_log(write_log(folder / "odd.jsonl", [ROWS[0], odd, *ROWS[2:]]))
    assert len(log.actions) == 6
    assert np.isfinite(log.actions).all()
    assert np.isfinite(log.poses).all()


def test_minedojo_actions_move_up_a_row(tmp_path):
    actions = np.array([IDLE, [1, 0, 1, 12, 13, 0, 0, 0], [0, 2, 0, 11, 12, 3, 0, 0]], np.int32)
    poses = np.array([[0, 64, 0, 0, 360], [0, 64, 0.2, 0, 375], [0, 64, 0.3, -15, 375]], "f4")
    for kept in (poses, poses[1:]):
        np.savez(tmp_path / "a.npz", actions=actions, poses=kept)
        log = read_log(tmp_path / "a.npz")
        assert [{i: row[i] for i in np.flatnonzero(row)} for row in log.actions] == [
            {c.FORWARD: 1, c.JUMP: 1, c.YAW: 15},
            {c.RIGHT: 1, c.PITCH: -15, c.ATTACK: 1},
            {},
        ]
        assert log.poses[1:, 3:].tolist() == [[0, 15], [-15, 15]]


def test_an_oasis_view_is_read_from_its_place_in_the_storage(tmp_path):
    whole = torch.zeros(9, 25)
    whole[3, c.YAW], whole[4, c.PITCH], whole[5, c.INVENTORY], whole[6, c.ESCAPE] = -1, 0.4, 1, 1
    torch.save(whole[3:], path := tmp_path / "a.one_hot_actions.pt")
    log = read_log(path)
    assert log.actions[[0, 1], [c.YAW, c.PITCH]] == pytest.approx([-20, 5], abs=0.1)
    assert log.usable.tolist() == [True, True, True, False, False, True]


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    with zipfile.ZipFile(path := tmp_path / "a.one_hot_actions.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(Trap(), 2))
    np.savez(tmp_path / "a.npz", actions=np.array([Trap()]))
    for trapped in (path, tmp_path / "a.npz"):
        with pytest.raises(ValueError, match=trapped.name):
            read_log(trapped)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", ["a.jsonl", "a.npz", "a.one_hot_actions.pt"])
@given(st.integers(0, 2**16), st.binary(max_size=3), st.booleans())
def test_a_cut_or_corrupted_file_loads_or_is_named(folder, name, at, junk, cut):
    write_log(folder / "a.jsonl", ROWS)
    np.savez(folder / "a.npz", actions=[IDLE] * 3, poses=np.zeros((3, 5)))
    torch.save(torch.zeros(3, 25), folder / "a.one_hot_actions.pt")
    data = (folder / name).read_bytes()
    at %= len(data)
    (folder / name).write_bytes(data[:at] + (b"" if cut else junk + data[at + len(junk) :]))
    try:
        assert np.isfinite(read_log(folder / name).actions).all()
    except ValueError as error:
        assert name in str(error)


def test_limits(tmp_path, monkeypatch):
    with (huge := tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(ValueError, match="limit of 1 GiB"):
        read_log(huge)
    monkeypatch.setattr(logs, "MAX_FRAMES", 5)
    with pytest.raises(ValueError, match="too many rows"):
        read_log(write_log(tmp_path / "a.jsonl", ROWS))


def test_a_return_is_a_revisit_and_lingering_is_not():
    poses = np.zeros((200, 5))
    poses[60:120, 4], poses[120:, 4] = 180, -2
    earlier = find_revisits(poses, np.ones(200, bool))
    assert (earlier[:120] == -1).all()
    assert (earlier[120:] == 59).all()
