import random

from stead.actors.links.streams.records import pack_record, records_in
from stead.messages.errors import BadMessage
from tests.support.fuzzing import cut, damaged


def read(chunks):
    found = []
    try:
        found.extend(records_in(chunks, list[bytes]))
    except BadMessage as error:
        found.append(error.message)
    return found


def test_any_bytes_give_the_same_records_and_the_same_error_however_they_are_cut(seed):
    chance = random.Random(seed)
    for _ in range(100):
        records = [[chance.randbytes(chance.choice([0, 1, 300]))] * chance.randrange(3) for _ in range(4)]
        packed = b"".join(map(pack_record, records))
        assert read(cut(packed, chance)) == records
        broken = damaged(packed, chance)
        assert read(cut(broken, chance)) == read([broken]), broken
