"""How screens ask the app to tell the recorder something."""

from textual.message import Message

from lipcmd_collect import wire


class Send(Message):
    def __init__(self, instruction: wire.Instruction) -> None:
        super().__init__()
        self.instruction = instruction
