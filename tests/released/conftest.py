import pytest

from stead import __version__
from tests.released.releases import RELEASES, extract, is_in_history


@pytest.fixture(scope="session", params=[version for version in RELEASES if version != __version__])
def release(request):
    return request.param


@pytest.fixture(scope="session")
def released_source(release, tmp_path_factory):
    if not is_in_history(release):
        pytest.skip(f"This clone lacks {RELEASES[release]}, the commit of {release}. Try: git fetch --unshallow")
    return extract(release, tmp_path_factory.mktemp("released"))
