import json
import random
import sys

from stead import InvalidInput
from stead.desktopnode.apps.cli.message_input import read_json_lines
from tests.hostnode.processes.test_any_report import texts
from tests.support.fuzzing import damaged


def test_a_transcript_is_read_as_pythons_own_parser_reads_it_or_is_refused(seed, tmp_path, monkeypatch):
    def read(content):
        (file := tmp_path / "input").write_bytes(content)
        with file.open() as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            return [(message.role, message.text) for message in read_json_lines()]

    chance = random.Random(seed)
    for _ in range(50):
        messages, end = [("user", kept) for _, kept in texts(chance, 3)], chance.choice(["\n", "\r\n", " \n\n"])
        lines = (
            json.dumps({"role": role, "text": text}, ensure_ascii=chance.random() < 0.5) for role, text in messages
        )
        content = end.join(lines).encode(chance.choice(["utf-8", "utf-8-sig"]))
        assert read(content) == messages
        try:
            found = read(content := damaged(content, chance))
        except InvalidInput as refusal:
            assert "is not a message" in refusal.message or "not UTF-8" in refusal.message
        else:
            parsed = (json.loads(line) for line in content.splitlines() if line.decode("utf-8-sig", "ignore").strip())
            assert found == [(each["role"], each["text"]) for each in parsed], content
