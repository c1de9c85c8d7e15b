"""Lost audio, in the graph: an abrupt step of the response that is no click.

This is the rule of `signals.acoustic.gaps` for tones, used for every stimulus. It has no part in
`known`, as `recognize` only flags a file with a gap.
"""

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import TINY, median, quantile
from lipcmd_collect.models.exporting.graph import Value, arange
from lipcmd_collect.models.exporting.response import ChannelResponse, jumps
from lipcmd_collect.signals.acoustic import gaps

_CANDIDATES = 32  # The largest steps. Each gap makes about five.


def has_gap(channel: ChannelResponse) -> Value:
    reader, heard = channel.reader, channel.steady
    slow = reader.hop > gaps.SLOW_SECONDS * reader.rate
    least, over = (
        (gaps.MIN_SLOW_JUMP, gaps.OVER_SLOW_MOVEMENT)
        if slow
        else (gaps.MIN_JUMP, gaps.OVER_MOVEMENT)
    )
    steps, sizes = (each.power().sum(0).sqrt() for each in (jumps(heard), heard))
    count, local = steps.length(), sizes[:-4].at_least(sizes[4:]) + TINY
    at = (-steps / local).smallest(count.at_most(_CANDIDATES))[1]
    span = count.at_most(2 * gaps.NEIGHBOURS + 1)
    first = (at - gaps.NEIGHBOURS).at_least(0).at_most(count - span)
    usual = median(steps[first[:, None] + arange(span)])
    smooth = (gaps.OVER_NOISE * usual).at_least(over * (usual - quantile(steps, 0.4)))
    found = steps[at] > smooth.at_least(least * local[at])
    if not reader.periodic:  # A click is spread over a whole period, but not over a window.
        before, after = (
            heard[:, (at + 2 + reach).at_least(0).at_most(heard.length() - 1)]
            for reach in np.array([-1, 1]) * gaps.LASTING_POINTS
        )
        found = found & ((after - before).power().sum(0).sqrt() > gaps.MIN_JUMP * local[at])
    return found.count() > 0
