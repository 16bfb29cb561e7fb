"""Seeded ways to cut and damage bytes."""


def cut(data, chance):
    cuts = sorted(chance.choices(range(len(data) + 1), k=chance.randrange(60)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def damaged(data, chance):
    """With a few bytes changed, added or lost, and at times without its end."""
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        data = data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.choice([0, 1, 1, 2, len(data)]) :]
    return data
