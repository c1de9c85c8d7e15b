"""The checks on simulated takes with injected faults: `python -m benchmarks.verdicts`.

Every take has its own person, word, length, rate, stimulus, level, noise, clock offset and spurs.
"""

import argparse
from collections import Counter

import numpy as np

from tests.support.injected_faults import CLEAN, OTHER_TONES, clean_take, kinds_for, spoiled_take
from tests.support.random_stimuli import RANDOM_STIMULI


def print_faults(kinds, takes, rng, others, stimulus):
    tried, caught = Counter(), Counter()
    for number in range(takes):
        kind = kinds[number % len(kinds)]
        size, found = spoiled_take(kind, rng, others=others, stimulus=stimulus)
        for key in (kind, "all"):
            tried[key, size >= kind.limit] += 1
            caught[key, size >= kind.limit] += found

    def cells(key):
        return " | ".join(f"{caught[key, over]} of {tried[key, over]}" for over in (True, False))

    print("| Simulated fault | Limit | Caught from the limit up | Caught below it |")
    print("| --- | --- | --- | --- |")
    for kind in kinds:
        name = kind.spoil.__name__.replace("_", " ")
        print(f"| {name} | {kind.limit} {kind.unit} | {cells(kind)} |")
    share = caught["all", True] / tried["all", True]
    print(f"| all: {share:.1%}, target 99% | | {cells('all')} |\n")


def print_clean(takes, rng, others, stimulus, microphones):
    print("| Simulated clean take | Takes | Rejected or doubted |\n| --- | --- | --- |")
    each, wrong = takes // len(CLEAN), 0
    for name in CLEAN:
        verdicts = [clean_take(name, rng, others, stimulus, microphones) for _ in range(each)]
        said = Counter("+".join(v.reasons + v.flags) for v in verdicts if v.advice)
        wrong += said.total()
        print(f"| {name} | {each} | {', '.join(f'{n} {code}' for code, n in said.items()) or 0} |")
    print(f"| all: {wrong / each / len(CLEAN):.1%}, target 1% | {each * len(CLEAN)} | {wrong} |\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=1000, help="spoiled, and as many clean")
    parser.add_argument("--seed", type=int, default=7002, help="the limits were set on 0 to 9")
    parser.add_argument("--stimulus", choices=RANDOM_STIMULI, default="tone")
    parser.add_argument("--tones", choices=OTHER_TONES, help="add other steady tones to each take")
    asked = parser.parse_args()
    trials = np.random.default_rng(asked.seed), OTHER_TONES.get(asked.tones), asked.stimulus
    kinds = kinds_for(asked.stimulus)
    if asked.stimulus != "tone":
        print_faults(kinds, asked.takes, *trials)
        print_clean(asked.takes, *trials, 1)
        return
    for microphones, title in ((1, "One microphone"), (2, "Several microphones")):
        print(f"{title}:\n")
        print_faults([k for k in kinds if k.microphones == microphones], asked.takes, *trials)
        print_clean(asked.takes, *trials, microphones)


if __name__ == "__main__":
    main()
