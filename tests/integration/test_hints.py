"""What a message offers is run here as a shell would read it."""

import shlex

import pytest


def paste(stead, text, after, **run):
    return stead(*shlex.split(text.partition(after)[2].splitlines()[0])[1:], **run)


@pytest.mark.parametrize("name", ["-rf", "--it's a name"])
def test_the_offered_undo_restores_a_name_that_looks_like_an_option(stead, repo, name):
    stead("new", "--", name, cwd=repo)
    paste(stead, stead("rm", "--", name).stderr, "To undo: ")
    assert [task["name"] for task in stead.json("task", "ls")] == [name]


def test_a_hint_from_another_machine_works_at_the_desktop(stead, remote_site, tmp_path):
    (plain := tmp_path / "notes").mkdir()
    (plain / "file").touch()
    paste(stead, stead("project", "add", plain / "file", "--host", "box", code=1).stderr, "Try: ")
    assert [each["host"] for each in stead.json("ls") if each["path"] == str(plain)] == ["box"]
    missing = stead.json("project", "add", tmp_path / "absent", "--host", "box", code=1)
    assert missing["error"]["hint"] == f"On box: ls {tmp_path}"


def test_a_refused_login_points_neither_to_doctor_nor_to_starting_the_broker(stead, broker):
    wrong = {"STEAD_NATS_URL": broker.url.replace("@", "x@"), "STEAD_AUTOSTART": "0"}
    (fix,) = [each["fix"] for each in stead.json("doctor", env=wrong, code=1) if each["check"] == "broker"]
    assert "STEAD_NATS_" in fix and "serve" not in fix and "doctor" not in fix


def test_a_host_that_has_never_run_is_unreachable_and_is_offered_no_clone(stead, desk, project, broker):
    env = {"STEAD_NATS_URL": broker.url}
    stead("host", "add", "box", env=env, code=None)
    refused = stead("new", "far", "-p", project.name, "--host", "box", env=env, code=3).stderr
    assert "box is unreachable" in refused and "clone" not in refused.lower()


def test_a_word_too_many_is_answered_with_the_commands_examples(stead):
    refused = stead("checkpoint", "fix", "good", code=2).stderr
    assert "(good)" in refused and '\n  stead checkpoint "fix login" -m "tests pass"\n' in refused
