import json

from tests.support.git import write


def test_a_queue_asks_first_and_goes_on_past_a_failure(shop, repo, stead):
    shop.set_check("echo checking; test ! -e one.txt || test ! -e clash.txt")
    shop.task("one"), shop.task("clash")
    write(shop.task("last", {}), {"odd\x1b[2J": "1"})
    start = shop.tip()

    asked = stead("land", "one", "clash", "last", code=None)
    assert asked.returncode and "odd\\x1b[2J" in asked.stderr and "--yes" in asked.stderr and shop.tip() == start

    agreed = stead("land", "one", "nobody", "clash", "last", "--yes", "--json", code=1)
    assert "will be committed and land on main:\n  odd\\x1b[2J" in agreed.stderr
    result = json.loads(agreed.stdout)
    assert [each["name"] for each in result["landed"]] == ["one", "last"]
    assert {each["name"]: each["error"]["code"] for each in result["failed"]} == {
        "nobody": "not-found",
        "clash": "check-failed",
    }
    assert stead("logs", "clash", "land.check").stdout == "checking\n"
    assert stead("unland", "last").stdout.strip() == shop.desk.workspaces.find("last").path
    assert shop.subjects(f"{start}..main") == ["one 0"]
