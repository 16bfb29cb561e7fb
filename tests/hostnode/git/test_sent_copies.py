from stead.hostnode.git.sent_copies import is_pushed, sent_copy


def test_a_branch_that_is_named_like_a_remotes_has_a_copy_of_its_own():
    names = ["origin/x", "origin+x", "+origin+x", "lock", "origin/" + "x" * 300]
    copies = {ref: sent_copy(ref) for name in names for ref in (f"refs/heads/{name}", f"refs/remotes/{name}")}
    assert len({*copies.values()}) == len(copies)
    assert is_pushed(copies["refs/remotes/origin/x"], ["origin"])
    assert not is_pushed(copies["refs/heads/origin/x"], ["origin"])
