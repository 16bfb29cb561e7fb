import random
from contextlib import suppress

import pytest

from stead.hostnode.git.readers import parsing
from stead.hostnode.git.readers.parsing import LineCount, Status
from stead.messages.errors import GitFailed

QUICK_SEEDS = 2
A, B = "a" * 40, "b" * 64
SAMPLES = {
    "status": (
        parsing.parse_status,
        b" M a b\0UU \xe9\0?? new\nline\0!! build/\0",
        Status({"a b": " M", "\udce9": "UU"}, ["new\nline"], ["build/"]),
    ),
    "numstat": (
        parsing.parse_numstat,
        b"1\t2\ta\tb\0-\t-\tbinary\0003\t0\t\0old\0new\0",
        [LineCount("a\tb", 1, 2), LineCount("binary", 0, 0), LineCount("new", 3, 0, "old")],
    ),
    "attribute": (parsing.parse_attribute, b"a\0diff\0unset\0", {"a": "unset"}),
    "config": (
        parsing.parse_config,
        b"file:config\0a.b\nc\nd\0command line:\0a.flag\0",
        [("config", "a.b", "c\nd"), (None, "a.flag", "true")],
    ),
    "refs": (parsing.parse_refs, f"{A} refs/heads/a\u2028b\n".encode(), {"refs/heads/a\u2028b": A}),
    "parents": (parsing.parse_parents, f"{B} {A} {A}\n{A}\n".encode(), {B: [A, A], A: []}),
    "counts": (lambda output: parsing.parse_counts(output, 2), b"12\t3\n", [12, 3]),
}


def damaged(sample, generator):
    output = bytearray(sample)
    for _ in range(generator.randint(1, 4)):
        start = generator.randrange(len(output) + 1)
        filler = generator.choice([b"", b"\0", b"\t", b"\n", b" ", b"9" * 5000, generator.randbytes(3)])
        output[start : start + generator.choice([0, 1, 1, 100])] = filler
    return bytes(output)


@pytest.mark.parametrize("name", SAMPLES)
def test_whole_output_is_understood_and_cut_output_is_refused(name):
    parse, sample, expected = SAMPLES[name]
    assert parse(sample) == expected
    with pytest.raises(GitFailed):
        parse(sample[:-1])


@pytest.mark.parametrize("name", SAMPLES)
def test_garbage_is_refused_or_at_least_never_taken_for_nothing(name, seed):
    (parse, sample, _), generator = SAMPLES[name], random.Random(seed)
    for _ in range(2000):
        output = damaged(sample, generator)
        with suppress(GitFailed):
            parsed = parse(output)
            assert (any(parsed) if name == "status" else bool(parsed)) == bool(output), output
