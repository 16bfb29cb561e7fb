from stead.hostnode.git.index_lock import IndexLock


def test_a_lock_that_was_left_is_inherited_only_for_the_same_work(tmp_path):
    IndexLock.take(tmp_path, "landing").close()
    assert IndexLock.inherit(tmp_path, "rewinding") is None
    IndexLock.inherit(tmp_path, "landing").release()
    assert not list(tmp_path.glob("*lock*"))


def test_a_release_leaves_the_lock_that_another_git_took_after_this_one_was_removed(tmp_path):
    lock = IndexLock.take(tmp_path, "landing")
    (tmp_path / "index.lock").unlink()
    (tmp_path / "index.lock").write_text("another git's")
    lock.release()
    assert (tmp_path / "index.lock").read_text() == "another git's"
