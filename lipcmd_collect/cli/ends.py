"""The options that choose an end."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.recorder.ends.base import End
    from lipcmd_collect.study.folder import Study


@dataclass(frozen=True)
class EndOptions:
    audio: Annotated[
        str | None,
        typer.Option(
            metavar="END",
            help="A name from `devices`, or `simulated`. Default: the system's device.",
        ),
    ] = None
    input: Annotated[
        str | None, typer.Option(metavar="NAME", help="The microphone, if not --audio's.")
    ] = None
    output: Annotated[
        str | None, typer.Option(metavar="NAME", help="The speaker, if not --audio's.")
    ] = None
    input_channel: Annotated[
        int, typer.Option(metavar="N", min=1, help="The microphone's channel, from 1.")
    ] = 1
    output_channel: Annotated[
        list[int] | None,
        typer.Option(
            metavar="N",
            min=1,
            help="A channel to play on; repeat it for more. Default: 1, as two interfere.",
        ),
    ] = None
    device_rate: Annotated[
        int | None,
        typer.Option(
            metavar="HZ", min=8000, max=384000, help="The rate at which the device really runs."
        ),
    ] = None
    speed: Annotated[
        float, typer.Option(metavar="X", min=0.1, help="Run the simulator X times as fast.")
    ] = 1

    def end(self, study: "Study") -> "End":
        from lipcmd_collect.recorder.ends.card import CardEnd
        from lipcmd_collect.recorder.ends.devices import CardChoice
        from lipcmd_collect.recorder.ends.simulated import SimulatedEnd
        from lipcmd_collect.recorder.simulate import room_for
        from lipcmd_collect.study.names import random_id

        if self.audio and self.audio.lower() == "simulated":
            return SimulatedEnd(room_for(study, random_id(), self.device_rate), self.speed)
        if self.speed != 1:
            raise UsageError(
                "Only the simulator can be hurried.", "Add --audio simulated, or drop --speed."
            )
        return CardEnd(
            CardChoice(
                input=self.input or self.audio,
                output=self.output or self.audio,
                rate=self.device_rate,
                input_channel=self.input_channel,
                output_channels=self.output_channel or [1],
            )
        )
