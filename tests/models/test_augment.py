import pytest
import torch

from lipcmd_collect.models.training import augment
from lipcmd_collect.protocol.signal_settings import SignalSettings

TONE = SignalSettings()
SWEEP = SignalSettings(
    sample_rate=48000, sweep=[{"from_hz": 18000, "to_hz": 21000, "period_frames": 576}]
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_cropping_shifts_in_time_both_ways_and_fills_with_zeros():
    columns = torch.arange(1.0, 301)
    shifts = set()
    for take in augment.crop(columns.expand(200, 1, 2, 300)):
        shifts.add(shift := int(take[0, 0, 150] - 151))
        moved = columns + shift
        assert torch.equal(take[0, 1], moved * (moved >= 1) * (moved <= 300))
    assert (min(shifts), max(shifts)) == (-21, 21)


def test_masking_zeroes_whole_rows_and_columns_only():
    masked = augment.mask(torch.ones(200, 1, 68, 300))[:, 0]
    rows, columns = masked.amax(dim=2), masked.amax(dim=1)
    assert torch.equal(masked, rows[:, :, None] * columns[:, None, :])
    assert (rows.sum(1).min(), rows.sum(1).max()) == (63, 68)
    assert (columns.sum(1).min(), columns.sum(1).max()) == (279, 300)


def test_scaling_stretches_and_squeezes_about_the_centre():
    batch = torch.zeros(100, 1, 68, 300)
    batch[..., 14:54, 50:250] = 1
    scaled = augment.scale(batch)[:, 0]
    torch.testing.assert_close(scaled, scaled.flip(1, 2), atol=1e-3, rtol=0)
    for sizes in (scaled[:, 34].sum(1) / 200, scaled[:, :, 150].sum(1) / 40):
        assert 0.89 < sizes.min() < 0.94
        assert 1.06 < sizes.max() < 1.12


def test_but_for_noise_a_baseband_signal_is_changed_in_time_only(monkeypatch):
    monkeypatch.setattr(augment, "MAX_NOISE", 0)
    changed = augment.augment(torch.ones(50, 2, 600), TONE)
    assert changed.shape == (50, 2, 600)
    assert changed.min() == 0
    torch.testing.assert_close(changed.median(dim=2).values, changed.amax(dim=2))


def test_trimming_keeps_the_whole_movement_and_centres_it():
    torch.manual_seed(0)
    takes = 0.1 * torch.randn(40, 2, 600)
    takes[..., 100:250] += 2
    trimmed = augment.trim(takes)
    cut = (trimmed != takes).any(dim=(1, 2))
    assert 10 < cut.sum() < 30
    assert ((trimmed[:, 0] > 1).sum(dim=1) == 150).all()
    assert (trimmed[cut, :, 300] > 1).all()
    assert not trimmed[cut, :, -50:].any()


def test_noise_keeps_to_its_band_and_leaves_the_padding_and_the_scale():
    noisy = augment.add_noise(torch.nn.functional.pad(torch.ones(50, 2, 400), (100, 100)), 40)
    assert not noisy[..., :100].any()
    torch.testing.assert_close(noisy.square().mean(dim=(1, 2)), torch.ones(50))
    assert 10 < (noisy[:, 0, 100:500].std(dim=1) > 0.01).sum() < 40
    powers = torch.fft.rfft(noisy[..., 100:500]).abs().square().mean(dim=(0, 1))  # Of 0.5 Hz each.
    assert powers[60:80].mean() > 100 * powers[100:].mean()
    assert not augment.add_noise(torch.zeros(4, 2, 600), 40).any()


def test_an_echo_profile_keeps_each_distance_in_its_row():
    batch = torch.zeros(50, 1, 68, 300)
    batch[:, :, 8] = 1
    assert augment.augment(batch, TONE)[:, :, 9].max() > 0.1
    changed = augment.augment(batch, SWEEP)
    torch.testing.assert_close(changed.sum(dim=2), changed[:, :, 8], atol=1e-4, rtol=0)


def test_the_channels_of_a_take_are_changed_alike():
    changed = augment.augment(torch.rand(20, 1, 68, 300).expand(-1, 3, -1, -1), TONE)
    assert torch.equal(changed[:, 0], changed[:, 2])
