import msgspec
import pytest

from stead import StoreCorrupt, StoreTooNew
from stead.actors.state.formats import EnvelopedFormat, Format, HeadedFormat

pack = msgspec.msgpack.encode
RECORD = {"format": 1, "version": 1, "text": "kept"}
LAYOUTS = [
    (Format(1), pack(RECORD), pack({"format": 2})),
    (Format(1, field="version"), pack(RECORD), pack({"version": 2})),
    (EnvelopedFormat(1), pack({"format": 1, "content": RECORD}), pack({"format": 2})),
    (HeadedFormat(1, "notes"), b"stead notes 1\n" + pack(RECORD), b"stead notes 2\nanything"),
]


@pytest.mark.parametrize(("stored", "written", "newer"), LAYOUTS, ids=["format", "version", "envelope", "heading"])
def test_a_damaged_file_may_be_replaced_and_a_newer_one_never(tmp_path, stored, written, newer):
    file = tmp_path / "file"
    assert stored.read(file, dict) is None
    file.write_bytes(written[:-2])
    with pytest.raises(StoreCorrupt, match=f"{file} is damaged"):
        stored.read(file, dict)
    stored.write(file, RECORD)
    assert (file.read_bytes(), stored.read(file, dict)) == (written, RECORD)

    file.write_bytes(newer)
    for refused in (lambda: stored.read(file, dict), lambda: stored.write(file, RECORD)):
        with pytest.raises(StoreTooNew, match=f"A newer Stead wrote {file}"):
            refused()
    assert file.read_bytes() == newer
