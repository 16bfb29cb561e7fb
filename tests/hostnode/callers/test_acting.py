from stead.hostnode.callers.acting import Callers
from stead.hostnode.callers.terminal import Terminal
from stead.messages.caller import Caller


def test_open_desktops_do_not_take_the_lead_from_each_other_or_from_a_call_just_made():
    def leader_after(seconds, *staying):
        nonlocal now
        now += seconds
        for name in staying:
            callers.note_staying(Caller({"NAME": name}))
        return callers.in_background().environment["NAME"]

    now = 0
    callers = Callers(Terminal(), lambda: now)
    callers.admit(Caller({"NAME": "shell"}), is_remote=False, leads=True)
    assert leader_after(4, "ui", "app") == "shell"
    assert leader_after(8, "ui", "app") == "ui"
    assert [leader_after(4, "app", "ui") for _ in range(5)] == ["ui"] * 5
    assert leader_after(12, "app") == "app"
