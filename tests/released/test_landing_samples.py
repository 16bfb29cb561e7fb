"""Today's code carries on with the checkpoints, agents, landings, pushes and moves that each release stored."""

import shutil

import pytest

from tests.released import archive, contents
from tests.released.contents import assert_holds
from tests.released.landing_story import labelled_checkpoints, path_of, two_hosts
from tests.released.releases import RELEASES
from tests.support.git import git, write
from tests.support.waiting import until


@pytest.fixture(params=[version for version in RELEASES if version != "0.1.0"])
def stored(request):
    root = archive.new_root()
    expected = archive.unpack(request.param, root, "127.0.0.1:10000")["landing"]
    git(root / "shop", "gc", "--quiet", "--prune=now")
    with two_hosts(root) as desk:
        yield desk, root / "shop", expected
    shutil.rmtree(root)


def test_checkpoints_screens_and_messages_come_back(stored):
    desk, _, expected = stored
    desk.trash.restore("discarded")
    for name, history in expected["histories"].items():
        task = desk.tasks.find(name)
        assert_holds(labelled_checkpoints(desk, task), history)
        desk.checkpoints.rewind(task.id, "draft")
        assert contents.of_work(path_of(desk, name)) == expected["work"][name]

    asking = desk.tasks.find("asking")
    assert_holds(contents.plain(desk.terminals.screen(desk.agents.get(asking.id).id)), expected["screen"])
    messages = desk.conversations.messages(desk.agents.conversation(asking.id).id)
    assert [each.text for each in messages] == ["I need a colour.", "red"]
    assert desk.subtasks.answer(asking.id, "first", "red") is False


def test_a_landing_is_taken_back_and_a_push_and_a_pull_replace_their_own(stored):
    desk, shop, expected = stored
    desk.landing.unland("landed")
    assert (shop / "greeting.txt").read_text() == "hello\n"
    assert contents.of_work(path_of(desk, "landed")) == expected["work"]["landed"]

    desk.pushing.push(desk.tasks.find("pushed").id)
    assert git(shop.with_suffix(".git"), "log", "-1", "--format=%s", "pushed") == "Say it better"
    desk.pulling.pull(desk.tasks.find("pulled").id)
    assert git(shop, "log", "-1", "--format=%s", "pulled") == "Say it better"


def test_what_was_under_way_is_finished_or_taken_back(stored):
    desk, _, expected = stored
    until(lambda: contents.of_work(path_of(desk, "half rewound")) == expected["work"]["half rewound"])

    assert desk.workspaces.find("half moved").host == "local"
    for name, host in (("half moved", "annex"), ("moved", "local")):
        assert desk.moving.move(desk.tasks.find(name).id, host).workspace.host == host
        assert contents.of_work(path_of(desk, name)) == expected["work"][name]

    write(path := path_of(desk, "conflicted"), {"greeting.txt": "hello, you all\n"})
    assert not desk.updating.update(desk.tasks.find("conflicted").id, resolve=True).conflicts
    found, before = contents.of_work(path), expected["work"]["conflicted"]
    assert found["files"] == before["files"] | {"greeting.txt": "hello, you all\n"}
    assert found["staged"] == before["staged"]
