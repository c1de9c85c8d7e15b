"""`signals.acoustic.speakers` in the graph: which speakers one microphone hears."""

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import TINY, Complex, median, single, waves
from lipcmd_collect.models.exporting.channel import GraphChannel
from lipcmd_collect.models.exporting.graph import Value, concatenate, constant, repeat
from lipcmd_collect.signals.acoustic import speakers
from lipcmd_collect.signals.acoustic.baseband import Baseband
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import amplitude


def heard_speakers(channel: GraphChannel, stimulus: Stimulus) -> Value:
    played = speakers.played_amplitudes(stimulus, channel.reader)
    codes = played / np.linalg.norm(played, axis=1, keepdims=True)
    if (own := speakers.own_frequencies(played)) is not None:
        powers = [median(channel.powers[np.flatnonzero(each)]) * each.sum() for each in own]
        heard, least_db = concatenate([each[None] for each in powers]), speakers.MIN_SPEAKER_DB
    elif speakers.are_alike(codes, channel.reader):
        return constant([True] * len(played), bool)
    else:
        heard, least_db = _code_powers(channel, codes), speakers.MIN_CODE_DB
    return (heard > amplitude(least_db) ** 2 * heard.max()) & channel.is_heard(heard.sqrt())


def _code_powers(channel: GraphChannel, codes: Baseband) -> Value:
    bins = speakers.shortest_loop(channel.reader)[1]
    bins = bins - bins[0]
    delays = speakers.OVERSAMPLING * (bins[-1] + 1)
    transform, played = waves(np.arange(delays), bins / delays), Complex.of(codes)
    heard = channel.steady.map(lambda part: part.mean(1))

    def fit_one_path(number: Value, parts: Value) -> Value:
        left = heard - Complex.unstacked(parts).sum(0)
        matches = ((left * played.conj()) @ transform.conj().T).map(lambda part: part.reshape(-1))
        best = matches.power().argmax()
        speaker = single((best // delays).equals(np.arange(len(codes))))[:, None]
        return parts + (played * speaker * transform[best % delays] * matches[best]).stacked()

    times = constant(speakers.PATHS_PER_SPEAKER * len(codes), np.int64)
    fitted = repeat(times, fit_one_path, constant(np.zeros((2, *codes.shape))))
    powers = Complex.unstacked(fitted).power().sum(1)
    return powers / (powers.sum() + TINY) * channel.amplitude * channel.amplitude
