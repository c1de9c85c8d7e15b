"""`--install-completion`, called from a stand-in for each shell."""

import os
import shutil

import pytest

from tests.support.processes import cli

pytestmark = pytest.mark.skipif(os.name == "nt", reason="would change this user's own profile")


@pytest.fixture
def under(tmp_path):
    """The command's parent is `sh` under the shell's name. A shell that it starts is logged."""

    def under(shell, *arguments, **more):
        for folder in ("parent", "path", "home"):
            (tmp_path / folder).mkdir(exist_ok=True)
        (parent := tmp_path / "parent" / shell).unlink(missing_ok=True)
        parent.symlink_to(shutil.which("sh"))
        (logger := tmp_path / "path" / shell).write_text('#!/bin/sh\necho "$@" >> "$HOME/called"\n')
        logger.chmod(0o755)
        path = f"{logger.parent}{os.pathsep}{os.environ['PATH']}"
        env = {"HOME": str(tmp_path / "home"), "PATH": path}
        return cli(*arguments, prefix=(parent, "-c", '"$@"; exit $?', "-"), env=env, **more)

    return under


@pytest.mark.parametrize("shell", ["powershell", "pwsh"])
def test_powershell_is_never_changed_and_gets_a_line_that_needs_no_policy(under, shell, tmp_path):
    said = under(shell, "--install-completion", status=2).stderr
    assert not list((tmp_path / "home").iterdir())
    _, option, *_ = said.splitlines()[-1].split()
    assert "Register-ArgumentCompleter" in under(shell, option).stdout


def test_other_shells_get_their_completion(under, tmp_path):
    under("zsh", "--install-completion")
    assert (tmp_path / "home/.zfunc/_lipcmd-collect").is_file()
