import pytest

from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.benchmark.model_list import models_listed
from lipcmd_collect.models.benchmark.plan import plan_folds, with_user_networks
from tests.support.processes import cli_json

HEAD = "import math, sys, torch\nfrom torch import nn\n"
NET = """
from my_layers import WIDTH

class Net(nn.Module):
    def __init__(self, shape, words):
        super().__init__()
        print("built for", shape)
        self.maps = nn.Sequential(
            nn.Conv2d(shape[0], WIDTH, 5, 2), nn.BatchNorm2d(WIDTH), nn.ReLU(),
            nn.AdaptiveAvgPool2d(6),
        )
        self.words = nn.LazyLinear(words)

    def forward(self, batch):
        return self.words(self.maps(batch).view(len(batch), -1))
"""


def linear(inputs="math.prod(shape)", outputs="words", last=""):
    layers = f"nn.Flatten(), nn.Linear({inputs}, {outputs}), {last}"
    return f"def Net(shape, words):\n    return nn.Sequential({layers})\n"


def test_a_users_network_learns_and_is_compared_with_ours(spoken, tmp_path):
    (folder := tmp_path / "My Models, v2").mkdir()
    (folder / "Mine.py").write_text(HEAD + NET)
    (folder / "my_layers.py").write_text("WIDTH = 16")
    name = f"{folder / 'Mine.py'}:Net"
    options = ("--learning-rate", 0.02, "--epochs", 25, "--out", tmp_path)
    *_, line = cli_json("bench", "--models", f"KNN {name}", *options, study=spoken)
    assert (line["model"], line["features"], line["takes"]) == (name, "gradient", 96)
    assert line["interval"][0] > 2 * line["chance"]
    assert "Mine.py:Net &" in (tmp_path / "bench.tex").read_text("utf-8")
    assert (tmp_path / "bench-comparisons.csv").read_text("utf-8").count(name) == 2


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("RF,a b/Mine.py:Net, compact", ["rf", "a b/Mine.py:Net", "compact"]),
        (" knn rf C:\\a.py:A b.py:B", ["knn", "rf", "C:\\a.py:A", "b.py:B"]),
        ("rf models/x.py:Net", ["rf models/x.py:Net"]),
    ],
)
def test_paths_keep_their_case_and_spaces(dataset, tmp_path, monkeypatch, typed, names):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rf models").mkdir()
    (tmp_path / "rf models/x.py").touch()
    assert models_listed(typed, dataset.protocol) == names


def run(dataset, path, source, reads=None):
    path.write_text(HEAD + source)
    names = [f"{path}:Net"]
    bench = with_user_networks(plan_folds(dataset, "participants", ["sim01"], [1]), names, reads)
    return list(bench.run(names))


def test_the_input_can_be_chosen_and_shots_fine_tune_it(dataset, tmp_path):
    results = run(dataset, tmp_path / "mine.py", linear("2 * 600"), "baseband")
    assert [(each.features, each.shots) for each in results] == [("baseband", 0), ("baseband", 1)]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import timm_", "failed to import.\n  Line 3: import timm_\n  ModuleNotFoundError"),
        ("def Net(:", r"SyntaxError: .*\(mine.py, line 3\)"),
        ("sys.exit(2)", 'if __name__ == "__main__"'),
        ("class Nett: ...", 'no class or function "Net".\nDid you mean "Nett"'),
        ("Net = nn.Linear(1, 1)", "already built"),
        ("def Net(): ...", r"when called as Net\(\(1, 68, 300\), 8\)"),
        ("def Net(shape, words): ...", "returned NoneType, not a torch.nn.Module"),
        (linear(inputs=7), r"failed on a batch of shape \(3, 1, 68, 300\).\n  RuntimeError"),
        (linear(outputs=5), r"gave shape \(3, 5\) .*\n.* of shape \(3, 8\)"),
        (linear(last="nn.GRU(8, 8)"), "gave tuple"),
        (linear().rstrip() + ".requires_grad_(False)", "no weights to train"),
        (linear(last="nn.Sigmoid(), nn.ReLU(inplace=True)"), "failed in training"),
    ],
)
def test_a_faulty_network_gets_one_message_that_says_where(dataset, tmp_path, source, said):
    with pytest.raises(UsageError, match=said):
        run(dataset, tmp_path / "mine.py", source)
