"""How soon the exported page answers: python -m benchmarks.web_latency [--trials N] [--model M]

Chromium plays the tone on the virtual card, with its CPU slowed. The echo of a simulated take is
played into the card while the button is held, in real time. The time runs from the release's own
time stamp until the answer is on the page, and until the frame that shows it has been drawn.
Those two need a quiet machine. The CPU time, which takes in the slowing and the script that waits
for the answer, depends on that much less.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

from benchmarks.timing import print_table
from lipcmd_collect import open_dataset
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.folder import Study
from tests.support.browser import chromium
from tests.support.exported_page import echo_of, let_go, load_and_stop, mouth, serve, start
from tests.support.processes import Processes, cli_json
from tests.support.sound_card import VirtualCard
from tests.support.studies import make_study

WORDS = ["help", "up", "send", "music", "camera", "november", "play", "good bye"]
ROWS = ("Until the answer", "Until its frame", "CPU time of the page's thread")
TIMER = """() => {
    let released;
    addEventListener("pointerup", (event) => (released = event.timeStamp), true);
    addEventListener("pointerdown", () => (released = window.times = null), true);
    new MutationObserver(() => {
        if (!released || title.textContent === "Reading") return;
        const written = performance.now() - released;
        requestAnimationFrame(() => setTimeout(() => {
            window.times = [written, performance.now() - released];
        }));
    }).observe(title, {childList: true});
}"""


async def thread_ms(tools):
    metrics = (await tools.send("Performance.getMetrics"))["metrics"]
    return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")


async def measure(server, card, dataset, trials, slowdown):
    """The times of each hold that the model was run on, and how many it named rightly."""
    times, right = [], 0
    async with chromium(card) as browser:
        page = await load_and_stop(browser, server)
        await start(page)
        await page.evaluate(TIMER)
        tools = await page.context.new_cdp_session(page)
        await tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        await tools.send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
        for row in islice(cycle(dataset.rows), trials):
            echo = echo_of(dataset.load(row), dataset.sample_rate, card.rate)
            await mouth(page, card, echo)
            before = await thread_ms(tools)
            title, word = await let_go(page)
            if title in ("Recognised", "Don't know"):
                spent = await thread_ms(tools) - before
                waited = await page.wait_for_function("() => times")
                times.append([*await waited.json_value(), spent])
                right += word == row.word
    return times, right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--model", default="compact")
    parser.add_argument("--slowdown", type=float, default=4)
    parser.add_argument("--study", type=Path, help="A simulated one, with that model trained.")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if options.study:
            study = Study(options.study)
        else:
            simulate(study := make_study(folder / "study", WORDS, 20, 2.5), 1)
            cli_json("train", "--model", options.model, study=study)
        server = serve(
            stack.enter_context(Processes()), options.model, folder / "page", study=study
        )
        stack.callback((card := VirtualCard(48000)).remove)
        card.start()
        tests = open_dataset(study.root).test
        times, right = asyncio.run(measure(server, card, tests, options.trials, options.slowdown))
    print(
        f"{options.model}, CPU slowed {options.slowdown:g} times, load {os.getloadavg()[0]:.1f}. "
        f"The model ran on {len(times)} of {options.trials} holds, and named {right} rightly.\n"
    )
    print_table(
        ["From the release, in ms", "Least", "Median", "Most"],
        [
            [name, *(f"{of(each):.0f}" for of in (min, statistics.median, max))]
            for name, each in zip(ROWS, zip(*times, strict=True), strict=False)
        ],
    )


if __name__ == "__main__":
    main()
