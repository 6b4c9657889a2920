import errno
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import recordings

from mfgym.atomic import replace_file
from mfgym.data.video import VideoWriter, read_frames, write_video

RAMP = np.dstack([np.add.outer(np.arange(56), 2 * np.arange(96)).astype(np.uint8)] * 3)


@pytest.mark.parametrize("turns", range(4))
def test_a_phones_video_is_turned_upright(tmp_path, turns):
    lying = np.rot90(RAMP, -turns).copy()
    with av.open(tmp_path / "phone.mp4", "w") as file:
        stream = file.add_stream("libx264", 20, {"crf": "8"})
        stream.cctx.height, stream.cctx.width = lying.shape[:2]
        stream.set_display_rotation(90 * turns)
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(lying, "rgb24")), *stream.encode()])
    (frame,) = read_frames(tmp_path / "phone.mp4", 56, 96)
    np.testing.assert_allclose(frame, RAMP, atol=6)


def test_a_recording_that_is_never_closed_plays_to_its_last_whole_second(tmp_path):
    writer = VideoWriter(tmp_path / "open.mp4")
    for _ in range(50):
        writer.write(RAMP)
    shutil.copy(tmp_path / "open.mp4", tmp_path / "killed.mp4")
    writer.close()
    counts = [len([*read_frames(tmp_path / f"{n}.mp4", 56, 96)]) for n in ("killed", "open")]
    assert counts == [40, 50]


def test_an_interrupted_video_leaves_the_old_one(tmp_path):
    def interrupted():
        yield RAMP
        raise KeyboardInterrupt

    write_video(path := tmp_path / "preview.mp4", [RAMP] * 3)
    with pytest.raises(KeyboardInterrupt):
        write_video(path, interrupted())
    assert [len([*read_frames(own, 56, 96)]) for own in tmp_path.iterdir()] == [3]


def test_a_full_disk_leaves_the_old_file_alone_and_names_it(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    replace_file(path := Path(tmp_path, "world.npz"), b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*world\.npz'"):
        replace_file(path, b"new")
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [b"old"]


def test_a_video_with_no_frame_left_is_named(tmp_path):
    whole = recordings.write_video(path := tmp_path / "cut.mp4", [RAMP] * 3).read_bytes()
    path.write_bytes(whole[: whole.index(b"stco")])
    with pytest.raises(ValueError, match=r"cut\.mp4 is damaged"):
        next(read_frames(path, 56, 96))
