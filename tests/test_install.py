"""What is built from a checkout, and what it says that it needs."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lipcmd_collect import extras
from lipcmd_collect.errors import UsageError
from lipcmd_collect.study.folder import BUNDLED
from lipcmd_collect.study.participants.enrolment import enrol
from tests.support.processes import cli
from tests.support.sound_card import require_program
from tests.support.studies import files_in, make_study, record

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
LOADED_BY_TORCH = {"onnx", "onnxscript"}
RUN_AS_PROGRAMS = {"pip"}
LOADED_BY_PYTEST = {"pytest-asyncio", "pytest-timeout", "pytest-xdist"}


def declared(*extras):
    groups = [PROJECT["optional-dependencies"][extra] for extra in extras]
    lines = [line for group in (PROJECT["dependencies"], *groups) for line in group]
    return {canonicalize_name(Requirement(line).name) for line in lines} - {PROJECT["name"]}


def imported(folder, but=None):
    modules = set()
    for path in (CHECKOUT / folder).rglob("*.py"):
        if but and path.is_relative_to(CHECKOUT / but):
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, "_typeshed", "benchmarks", "lipcmd_collect", "tests"}
    owners = packages_distributions()
    return {canonicalize_name(owners.get(module, [module])[0]) for module in modules}


def test_each_part_declares_the_libraries_that_it_imports_and_no_others():
    core = imported("lipcmd_collect", but="lipcmd_collect/models") | RUN_AS_PROGRAMS
    assert core == declared("video")
    product = core | imported("lipcmd_collect") | LOADED_BY_TORCH
    extras = ("video", "recognize", "models")
    assert product == declared(*extras)
    tested = product | imported("tests") | LOADED_BY_PYTEST | {"hatchling"}
    assert tested == declared(*extras, "test")
    assert tested | imported("benchmarks") == declared(*extras, "test", "benchmarks")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy that is in use as a study, with its wheel and its sdist in dist/."""
    root = tmp_path_factory.mktemp("checkout")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, root)
    shutil.copytree(
        CHECKOUT / "lipcmd_collect",
        root / "lipcmd_collect",
        ignore=shutil.ignore_patterns("__pycache__", ".*"),
    )
    for study in (make_study(root), make_study(root / "another-study")):
        enrol(study, "p01", "release")
        record(study)
        (study.root / ".gitignore").unlink()
    (root / "consent forms.csv").write_text("p01,signed", "utf-8")
    subprocess.run([sys.executable, "-m", "hatchling", "build"], cwd=root, check=True)
    return root


def test_the_wheel_and_the_sdist_hold_the_whole_product_and_nothing_of_a_study(checkout):
    package = {f"lipcmd_collect/{name}" for name in files_in(checkout / "lipcmd_collect")}
    protocols = {f"protocols/{name}.toml" for name in BUNDLED}
    with zipfile.ZipFile(next(checkout.glob("dist/*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert names == package | {f"lipcmd_collect/{name}" for name in protocols}
    with tarfile.open(next(checkout.glob("dist/*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names == package | protocols | {"LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}


def test_the_wheel_makes_a_study_away_from_the_checkout(checkout, tmp_path):
    shutil.unpack_archive(next(checkout.glob("dist/*.whl")), tmp_path / "site", "zip")
    (tmp_path / "site/lipcmd_collect/protocols/demo.toml").write_bytes(b"from the wheel")
    cli("init", "study", cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")})
    protocols = files_in(tmp_path / "study/protocols")
    assert protocols.keys() == {f"{name}.toml" for name in BUNDLED}
    assert protocols["demo.toml"] == b"from the wheel"


def test_an_install_from_git_gets_its_extra_from_the_same_commit(tmp_path, monkeypatch):
    (installed := tmp_path / "lipcmd_collect-0.1.0.dist-info").mkdir()
    origin = {"url": "https://example.org/lab.git", "vcs_info": {"vcs": "git", "commit_id": "ab12"}}
    (installed / "direct_url.json").write_text(json.dumps(origin), "utf-8")
    (installed / "METADATA").write_text("Name: lipcmd-collect\nVersion: 0.1.0\n", "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UsageError) as refusal:
        extras.require_extra("models", "`train`")
    assert "lipcmd-collect[models] @ git+https://example.org/lab.git@ab12" in str(refusal.value)


def required_on(extra, machine, python="3.13"):
    system = {"sys_platform": "darwin", "platform_machine": machine, "python_version": python}
    lines = PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    return [r for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(system)]


@pytest.mark.parametrize("machine", ["x86_64", "arm64"])
def test_only_an_intel_mac_is_held_to_the_last_cryptography_with_a_wheel_for_it(machine):
    limits = [each.specifier for each in required_on("", machine) if each.name == "cryptography"]
    assert all("48.0.1" in each for each in limits)
    assert all("49.0.0" in each for each in limits) == (machine == "arm64")


@pytest.mark.parametrize(
    ("extra", "library", "machine", "macos", "python", "said"),
    [
        ("models", "torch", "x86_64", "15.1", (3, 12), "no longer built for Intel Macs"),
        ("models", "torch", "arm64", "13.6", (3, 12), "Install it with"),
        ("recognize", "onnxruntime", "x86_64", "15.1", (3, 14), "3.11 to 3.13"),
        ("recognize", "onnxruntime", "x86_64", "15.1", (3, 13), "Install it with"),
        ("recognize", "onnxruntime", "x86_64", "10.16", (3, 11), "Install it with"),
        ("recognize", "onnxruntime", "arm64", "12.7", (3, 13), "not built for this macOS"),
        ("video", "av", "arm64", "13.6", (3, 12), "Update to macOS 14"),
        ("video", "av", "x86_64", "13.6", (3, 14), "Install it with"),
    ],
)
def test_a_mac_is_told_to_install_only_what_is_built_for_it(
    monkeypatch, extra, library, machine, macos, python, said
):
    mac = SimpleNamespace(mac_ver=lambda: (macos,), machine=lambda: machine)
    monkeypatch.setattr(extras, "platform", mac)
    monkeypatch.setattr(
        extras, "sys", SimpleNamespace(platform="darwin", executable="py", version_info=python)
    )
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UsageError, match=said):
        extras.require_extra(extra, "This")
    if machine == "x86_64":  # Then the extra itself installs, without that library.
        names = {each.name for each in required_on(extra, machine, "{}.{}".format(*python))}
        assert (library in names) == (said == "Install it with")


@pytest.mark.skipif(os.name == "nt", reason="Windows is installed without make")
def test_make_names_an_old_python_and_then_takes_a_newer_one_from_beside_it(tmp_path):
    def python(path, version, status):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            f"#!/bin/sh\ncase $1 in -V) echo Python {version};; -c) exit {status};; "
            '*) echo "ran $0 $*"; exit 1;; esac\n'
        )
        path.chmod(0o755)

    def make():
        command = [shutil.which("make"), "-f", CHECKOUT / "Makefile", "demo"]
        env = {"PATH": str(tmp_path / "bin")}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.stdout + done.stderr

    require_program("make", "make")
    (tmp_path / "pyproject.toml").touch()
    python(tmp_path / "bin/python3", "3.9.6", 1)
    (tmp_path / "bin/grep").symlink_to(shutil.which("grep"))
    assert "3.11 or later is needed, and python3 is Python 3.9.6" in (said := make())
    assert "ran" not in said
    python(tmp_path / "bin/python3.13", "3.13.1", 0)
    assert "python3.13 -m venv .venv" in make()
    for name in ("python", "pip"):
        python(tmp_path / ".venv/bin" / name, "3.9.6", 1)
    assert "Delete that folder" in make()
