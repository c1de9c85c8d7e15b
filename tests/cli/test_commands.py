import os
import socket
import subprocess
import sys

import pytest

from tests.support.processes import as_a_user, cli, cli_json
from tests.support.studies import edit_protocol, record


def assert_one_message(done, *parts):
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 2
    assert all(part in done.stderr for part in parts)


def test_the_demo_runs_from_first_prompt_to_release_without_a_terminal(tmp_path):
    *takes, result = cli_json("demo", cwd=tmp_path)
    assert [take["status"] for take in takes] == ["accepted"] * 20
    assert (result["train"], result["test"], result["simulated"]) == (48, 12, True)
    assert (tmp_path / "demo-study/releases/demo-v1/bagit.txt").exists()
    assert (tmp_path / "demo-study/.gitignore").read_text().startswith("*\n")


@pytest.mark.skipif(
    os.name == "nt" or sys.prefix == sys.base_prefix, reason="needs sh and a virtual environment"
)
def test_the_demo_says_how_to_get_the_command_if_it_is_not_on_the_path(tmp_path):
    env = {"PATH": os.defpath}
    said = cli("demo", cwd=tmp_path, env=env).stderr
    activate = said.partition("first run: source ")[2].splitlines()[0]
    subprocess.run(["sh", "-c", f". {activate} && command -v lipcmd-collect"], env=env, check=True)


def test_simulating_the_same_people_again_says_how_to_get_more(study):
    assert "larger" not in cli("simulate", "--participants", 1, study=study).stdout
    assert "larger --participants" in cli("simulate", "--participants", 1, study=study).stdout
    assert cli_json("simulate", "--participants", 2, study=study)[0]["takes"] == 15


def test_status_says_why_simulated_people_are_gone_once_there_is_a_real_take(study):
    cli("simulate", "--participants", 1, study=study)
    assert "no longer count" not in cli("status", study=study).stdout
    record(study)
    assert "no longer count" in cli("status", study=study).stdout
    cli("simulate", "--discard", study=study)
    assert "no longer count" not in cli("status", study=study).stdout


@pytest.mark.parametrize("group", [(), ("participant",)])
def test_help_cuts_off_no_summary(group):
    assert (
        "..." not in cli(*group, "--help", env={"COLUMNS": "80"}).stdout.partition("Commands:")[2]
    )


def test_the_demo_runs_in_a_terminal(tmp_path):
    from tests.support.terminal import Terminal  # It skips where there are none.

    (tmp_path / "protocols").mkdir()
    (tmp_path / "protocols/demo.toml").write_text(
        'words = ["up"]\nrepetitions = 5\n[take]\nseconds = 1'
    )
    with Terminal("demo", "--study", tmp_path) as demo:
        screen = b"".join(demo.output())
        assert demo.process.wait() == 0
    assert all(
        text in screen
        for text in (b"GET READY", b"MOUTH IT", b"FINISHED", b"demo-v1", b"init my-study")
    )


def test_from_init_to_status(tmp_path):
    cli("init", tmp_path)
    cli("participant", "add", "p01", "--consent", "record", cwd=tmp_path)
    (person,) = cli_json("participant", "list", cwd=tmp_path)
    assert (person["participant"], person["consent"]) == ("p01", "record")
    cli(
        "collect",
        "--participant",
        "p01",
        "--headless",
        "--takes",
        2,
        "--audio",
        "simulated",
        "--speed",
        99,
        cwd=tmp_path,
    )
    (status,) = cli_json("status", cwd=tmp_path)
    assert (status["protocol"], status["filled"], status["missing"]) == ("lipcmd", 2, 1498)
    assert cli_json("manifest", cwd=tmp_path)[0]["takes"] == 2


def test_a_folder_that_is_no_study_or_an_unknown_protocol_is_a_wrong_call(study, tmp_path):
    assert_one_message(cli("status", cwd=tmp_path, status=2), "not a study", "init")
    assert_one_message(cli("status", "--protocol", "deno", cwd=study.root, status=2), '"demo"')


def test_a_bad_protocol_gives_one_message(study):
    edit_protocol(study, "repetitions", "repetition")
    assert_one_message(cli("status", "--json", study=study, status=1), "mini.toml", "repetitions")


def test_a_busy_port_gives_one_message(study):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        done = cli("recorder", "--audio", "simulated", "--port", port, study=study, status=1)
    assert_one_message(done, f"port {port}", "--port 0")


def test_collect_with_a_phone_shows_a_code_and_says_what_it_waits_for(study, processes):
    collect = processes.start(
        *("collect", "--audio", "phone", "--port", 0, "--participant", "p01", "--headless"),
        study=study,
    )
    assert collect.stderr.readline().startswith("Waiting for the phone.")
    collect.terminate()
    shown = collect.communicate()[0]
    assert all(text in shown for text in ("█▀", "/phone?token=", "/watch?token=", "adb reverse"))


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (("--address", "127.0.0.1"), "Add --lan"),
        (("--lan", "--address", "127.0.0.1:80"), "no port"),
        (("--lan", "--key", __file__), "Add --certificate"),
        (("--input", "USB"), "Drop --input"),
    ],
)
def test_options_that_do_not_fit_a_phone_give_one_message(study, options, remedy):
    done = cli("recorder", "--audio", "phone", *options, study=study, status=2)
    assert_one_message(done, remedy)


def test_an_unreachable_recorder_gives_one_message_without_the_token():
    with socket.socket() as nobody_listens:
        nobody_listens.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{nobody_listens.getsockname()[1]}/?token=secret"
        done = cli("controller", url, "--headless", status=1)
    assert_one_message(done, "Cannot reach a recorder")
    assert "secret" not in done.stderr
    assert_one_message(cli("controller", "localhost", status=2), "ws://")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no read-only folders")
def test_a_read_only_folder_gives_one_message(study):
    cli("simulate", "--participants", 1, study=study)
    subprocess.run(["chmod", "-R", "a-w", study.root], check=True)
    try:
        for command in (
            ("participant", "add", "p02", "--consent", "record"),
            ("collect", "--participant", "p01", "--headless", "--audio", "simulated"),
            ("split",),
        ):
            assert_one_message(
                cli(*command, study=study, prefix=as_a_user(), status=1), "permission denied"
            )
        cli("validate", study=study, prefix=as_a_user())
    finally:
        subprocess.run(["chmod", "-R", "u+w", study.root], check=True)


def test_help_loads_no_heavy_library():
    script = "import sys, lipcmd_collect.cli.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numpy", "pydantic", "textual", "websockets", "asyncio"}


def test_the_shell_completes_protocol_names(study):
    words = "lipcmd-collect status --protocol cu"
    env = {"_LIPCMD_COLLECT_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": "3"}
    assert cli(env=env, cwd=study.root).stdout.split() == ["cuave-digits"]
