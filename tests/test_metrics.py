import numpy as np
import pytest
import safetensors.torch
import torch
from scipy import stats

from mfgym.evaluate import metrics
from mfgym.evaluate.clips import film_clip
from mfgym.evaluate.controls import control_videos
from mfgym.evaluate.i3d import I3D
from mfgym.evaluate.judge import Judge
from mfgym.evaluate.results import jackknifed, mean_of
from mfgym.psnr import frame_psnr, psnr
from mfgym.voxel.biomes import TRAINING


@pytest.fixture(scope="module")
def videos():
    clip = film_clip(2, TRAINING, "confined", 60, 92, (56, 96))
    return control_videos(clip, 60, 16) | {"truth": clip.rgb[60:]}


def test_psnr_of_a_known_error_and_its_cap():
    grey = np.full((8, 8, 3), 100, np.uint8)
    assert psnr(grey, grey - 10) == pytest.approx(20 * np.log10(25.5))
    assert psnr(grey, grey) == pytest.approx(58.9, abs=0.05)


def test_each_control_fools_the_metric_that_it_is_there_for(videos):
    truth, frozen = videos["truth"], videos["frozen video"]
    assert metrics.temporal_ssim(frozen) == pytest.approx(1, abs=1e-3)
    assert metrics.temporal_ssim(truth) < 0.9
    assert metrics.motion(frozen) == 0 < metrics.motion(truth)
    detail = {name: metrics.edge_detail(video).mean() for name, video in videos.items()}
    assert detail["blurred truth"] < 0.7 * detail["truth"] < 0.7 * detail["noisy truth"]
    scores = {name: frame_psnr(video, truth).mean() for name, video in videos.items()}
    assert min(scores["blurred truth"], scores["guide alone"]) > scores["frozen video"] + 3


def test_intervals_match_students_and_the_jackknife_of_a_mean_matches_them():
    samples = np.array([3.0, 5.0, 4.5, 9.0, 1.0])
    low, high = stats.ttest_1samp(samples, 0).confidence_interval()
    assert mean_of(samples).ci95 == pytest.approx((high - low) / 2)
    without = [np.delete(samples, i).mean() for i in range(5)]
    assert jackknifed(4.5, without).ci95 == pytest.approx((high - low) / 2)
    with pytest.raises(ValueError, match="at least 2 clips"):
        mean_of([1.0])


def test_frechet_distance_of_known_gaussians_and_of_too_few_samples():
    a, b = torch.randn(2, 4, 2000, 3, generator=torch.Generator().manual_seed(0))
    # In each of 3 dimensions, 2² for the means and (2 - 1)² for the deviations.
    assert metrics.frechet(list(2 * a + 2), list(b), 64).value == pytest.approx(15, rel=0.05)
    assert metrics.frechet(list(a), list(a), 64).value == pytest.approx(0, abs=1e-6)
    assert metrics.frechet(list(a[:, :10]), list(b), 64) == "needs 64 samples, has 40"


def test_i3d_gives_400_logits_for_each_whole_run(i3d_file, videos):
    video = np.concatenate([videos["truth"][:16], videos["noisy truth"][:20]])
    features = I3D(i3d_file, "cpu").features(video)
    assert features.shape == (2, 400)
    assert not torch.equal(*features)


def test_wrong_i3d_files_are_named_and_never_unpickled(i3d_file, tmp_path):
    tensors = safetensors.torch.load_file(i3d_file)
    torch.save(tensors, tmp_path / "i3d.pt")
    with pytest.raises(ValueError, match=r"i3d\.pt is not a safetensors file.*convert"):
        I3D(tmp_path / "i3d.pt", "cpu")
    del tensors["Mixed_4c.b0.bn.bias"]
    safetensors.torch.save_file(tensors, tmp_path / "part")
    with pytest.raises(ValueError, match=r"does not hold I3D's weights.*Mixed_4c"):
        I3D(tmp_path / "part", "cpu")


@pytest.mark.hub
def test_the_pretrained_networks_rank_a_blur_between_the_truth_and_a_frozen_video(videos):
    judge, truth = Judge(torch.device("cpu")), videos["truth"][::4]
    others = [videos[name][::4] for name in ("truth", "blurred truth", "frozen video")]
    same, blurred, frozen = (judge.lpips(video, truth) for video in others)
    assert same == 0
    assert 0.1 < blurred < frozen < 0.9
    true, soft = judge.features(truth), judge.features(others[1])
    assert true.shape == (8, 384)
    assert 0.3 < torch.cosine_similarity(true, soft).mean() < 0.99
