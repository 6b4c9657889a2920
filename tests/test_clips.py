import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfgym.dream.core import Dream
from mfgym.env.actions import to_vector
from mfgym.evaluate import clips
from mfgym.evaluate.clips import film_clip, find_clips, read_npz_clip
from mfgym.evaluate.loops import ROUTES, film_route, revisits
from mfgym.geometry.view import SKY, stack
from mfgym.voxel.biomes import HELD_OUT

SIZE = (40, 48)


@pytest.fixture(scope="module")
def clip():
    return film_clip(0, HELD_OUT, "onward", 6, 12, SIZE)


@pytest.fixture(scope="module")
def arrays(clip):
    return stack(clip.views)._asdict() | {"actions": clip.actions[1:]}


def test_the_second_phase_only_walks_forward_and_turns():
    actions = film_clip(1, HELD_OUT, "onward", 150, 250, (8, 8)).actions
    vectors = [to_vector("discrete", action).tolist() for action in range(9)]
    taken = [vectors.index(action.tolist()) for action in actions]
    assert set(taken[150:]) == {1, 5, 6} < set(taken[:150])


@pytest.mark.parametrize("route", ROUTES)
def test_every_loop_ends_at_its_start(route):
    assert revisits(film_route(route, 3, (8, 8)).poses)[-1].tolist() == [0, len(ROUTES[route])]


def test_a_saved_clip_reads_back_at_any_scale_and_with_infinite_sky(clip, arrays, tmp_path):
    large = {k: v.repeat(2, 1).repeat(2, 2) if v.ndim > 2 else v for k, v in arrays.items()}
    large["depth"] = np.where(large["surface"] == SKY, np.inf, large["depth"])
    for name, saved in (("same", arrays), ("large", large)):
        np.savez_compressed(tmp_path / name, **saved)
        read = read_npz_clip(tmp_path / f"{name}.npz", 12, SIZE, None)
        np.testing.assert_array_equal(read.actions, clip.actions)
        np.testing.assert_allclose(read.rgb, clip.rgb, atol=0 if name == "same" else 40)
        for field in ("pose", "depth", "surface", "face"):
            np.testing.assert_array_equal(getattr(stack(read.views), field), arrays[field])


def test_depth_is_estimated_when_a_clip_has_none(arrays, tiny, tmp_path):
    np.savez(tmp_path / "a", **{name: arrays[name] for name in ("rgb", "pose", "actions")})
    read = read_npz_clip(tmp_path / "a.npz", 10, SIZE, Dream(tiny).estimate)
    assert not read.true_depth
    assert (stack(read.views).depth > 0).all()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("rgb", lambda x: x[:5], "too short: rgb has 5 rows, and 12 are needed"),
        ("actions", lambda x: x[:10], "too short: actions has 10 rows, and 11"),
        ("rgb", lambda x: x / 255, "rgb must be uint8"),
        ("pose", lambda x: x[:, :3], r"pose needs numeric rows of \(5,\)"),
        ("pose", lambda x: x * np.nan, "pose holds NaN"),
        ("pose", lambda x: x.astype(object), "allow_pickle=False"),
        ("depth", lambda x: 0 * x, "depth must be between"),
        ("surface", lambda x: x + 9, "surface must hold whole numbers"),
        ("face", None, "no array named face"),
    ],
)
def test_bad_clips_are_named_before_any_is_scored(arrays, tmp_path, name, damage, message):
    np.savez(tmp_path / "a", **arrays)
    damaged = {k: damage(v) if k == name else v for k, v in arrays.items() if damage or k != name}
    np.savez(tmp_path / "b", **damaged)
    with pytest.raises(ValueError, match=rf"b\.npz: .*{message}"):
        find_clips(tmp_path, None, 12)


def test_too_few_mixed_or_too_large_clips_are_refused(arrays, tmp_path, monkeypatch):
    np.savez(tmp_path / "a", **arrays)
    (tmp_path / "._a.npz").write_bytes(b"what macOS leaves beside a file")
    with pytest.raises(ValueError, match=r"has 1 \.npz clips; scoring needs 2"):
        find_clips(tmp_path, None, 12)
    np.savez(tmp_path / "b", **{name: arrays[name] for name in ("rgb", "pose", "actions")})
    with pytest.raises(ValueError, match=r"b\.npz has none"):
        find_clips(tmp_path, None, 12)
    monkeypatch.setattr(clips, "MAX_CLIP_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to more than"):
        read_npz_clip(tmp_path / "a.npz", 12, SIZE, None)


@given(st.floats(0, 0.999), st.booleans())
def test_a_damaged_file_is_named_or_reads_the_same(clip, arrays, tmp_path_factory, where, cut):
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    np.savez_compressed(path, **arrays)
    data = bytearray(path.read_bytes())
    at = int(where * len(data))
    data[at:] = b"" if cut else bytes([data[at] ^ 0xFF]) + data[at + 1 :]
    path.write_bytes(data)
    try:
        np.testing.assert_array_equal(read_npz_clip(path, 12, SIZE, None).rgb, clip.rgb)
    except ValueError as error:
        assert "damaged.npz" in str(error)
