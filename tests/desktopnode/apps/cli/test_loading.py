"""The everyday commands load none of the features that they do not use."""

import re

OF_OTHER_COMMANDS = re.compile(
    r"stead\.(messages|desktopnode)\.(transfers|landing|pulling|pushing|rewinding|conversations\.importing)\b"
)


def test_new_ls_and_rm_load_no_other_commands_modules(stead, repo):
    stead("project", "add", str(repo))  # which starts the host
    for words in (("new", "fix", "--repo", str(repo)), ("ls",), ("rm", "fix", "--yes")):
        loaded = stead(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "stead.messages.workspace" in loaded
        assert not OF_OTHER_COMMANDS.findall(loaded), words
