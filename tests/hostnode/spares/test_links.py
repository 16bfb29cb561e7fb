from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.spares.links import Links


def test_an_id_is_forgotten_once_its_worktree_is_restored_under_another(repo, tmp_path):
    checkout = checkout_at(repo)
    (checkout.admin_dir / "stead-spare").write_text("repository/abc")
    links = Links(tmp_path / "spares", is_listed=lambda owner: owner == "new", in_trash=lambda owner: tmp_path)
    links.lead_to("old", checkout)
    links.sweep()
    assert links._trashed == {"old"}
    links.lead_to("new", checkout)
    links.sweep()
    assert not links._trashed and (tmp_path / "spares/repository/abc/work/tree").resolve() == repo
