"""The options of `export --web`."""

import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from lipcmd_collect.cli.device_options import (
    DEFAULT_PORT,
    AddressOption,
    CertificateOption,
    DeviceOptions,
    KeyOption,
)
from lipcmd_collect.cli.options import CommonOptions, flag, option
from lipcmd_collect.cli.output import notify
from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.models.card import ModelCard
    from lipcmd_collect.recorder.server.lan import Lan


@dataclass(frozen=True)
class WebOptions:
    web: Annotated[bool, flag("--web", "Add a page that runs the model in a browser.")] = False
    onnxruntime_web: Annotated[
        Path | None,
        option("DIR", "That package's folder. Default: npm gets it.", exists=True, file_okay=False),
    ] = None
    input_channel: Annotated[
        list[int] | None, option("N", "The page's microphone, as for `collect`.", min=1)
    ] = None
    output_channel: Annotated[
        list[int] | None, option("N", "The page's speaker, as for `collect`.", min=1)
    ] = None
    serve: Annotated[bool, flag("--serve", "Serve the page, and show its QR code.")] = False
    lan: Annotated[bool, flag("--lan", "Serve it to phones on the network, over TLS.")] = False
    port: Annotated[
        int | None, option("N", f"0 picks a free port. Default: {DEFAULT_PORT}.", min=0, max=65535)
    ] = None
    address: AddressOption = None
    certificate: CertificateOption = None
    key: KeyOption = None

    @property
    def _network(self) -> DeviceOptions:
        return DeviceOptions(
            lan=self.lan,
            port=self.port,
            address=self.address,
            certificate=self.certificate,
            key=self.key,
        )

    def checked_network(self) -> "Lan | None":
        """Refuses options that would have no effect."""
        if not self.web and self != WebOptions():
            raise UsageError("An option of the page was given, without --web.", "Add --web.")
        if not self.serve and self._network != DeviceOptions():
            raise UsageError("An option of the server was given, without --serve.", "Add --serve.")
        return self._network.network()

    def files(self, card: "ModelCard") -> dict[str, bytes]:
        """Of the page, if there is to be one."""
        if not self.web:
            return {}
        from lipcmd_collect.devices.channels import ChannelMap
        from lipcmd_collect.models.web.page import page_files
        from lipcmd_collect.models.web.runtime import runtime_files

        channels = ChannelMap.from_options(
            card, self.input_channel or (), self.output_channel or ()
        )
        return runtime_files(self.onnxruntime_web, notify) | page_files(card, channels)

    def serve_page(
        self, folder: Path, names: Collection[str], lan: "Lan | None", common: CommonOptions
    ) -> None:
        from lipcmd_collect.cli.pairing import print_codes
        from lipcmd_collect.models.web.server import PageServer

        port = self._network.known_port
        with PageServer(folder, names, port, lan) as server, suppress(KeyboardInterrupt):
            common.show(
                {"event": "listening", "url": server.url},
                f"Page: {server.url}\nCtrl-C stops the server. A page that has loaded goes on.",
            )
            if not common.json:
                print_codes({"Page": server.url}, lan, server.port, sys.stdout)
            server.serve_forever()
