"""Seeded damage to valid requests, which gets further into a server than noise does."""

import copy
import json
import random

ODD_TEXTS = (
    *'"\\/%{}(),;=!*&# \n\0é\u2028\ud800',
    *("", "..", "%ff", "%2F", "-1", "0", "1e999", "NaN", "9" * 400, "a" * 3000, "1Ei", "0.0001n"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
)
_ODD_VALUES = (None, True, -1, 2**70, 1e308, [], {}, [None], [{}], {"": ""}, [[[[]]]])


def damaged_text(text, chance):
    start = chance.randrange(len(text) + 1)
    return text[:start] + chance.choice(ODD_TEXTS) + text[start + chance.randrange(3) :]


def damaged_bodies(document, count):
    chance = random.Random(9)
    yield from (b"", b"[" * 100_000, b'{"a":' * 100_000, b"\xff\xfe{\0}\0")
    for _ in range(count):
        damaged = copy.deepcopy(document)
        for _ in range(chance.randint(1, 2)):
            _damage(damaged, chance)
        body = json.dumps(damaged).encode()
        yield body if chance.random() < 0.95 else body[: chance.randrange(len(body))]


def _damage(document, chance):
    parent, key = chance.choice(list(_places(document)) or [({"": ""}, "")])
    value = parent[key]
    if chance.random() < 0.2:
        del parent[key]
    elif isinstance(value, str) and chance.random() < 0.8:
        parent[key] = chance.choice((damaged_text(value, chance), chance.choice(ODD_TEXTS)))
    elif isinstance(value, list) and chance.random() < 0.5:
        value += copy.deepcopy(value)
    else:
        parent[key] = copy.deepcopy(chance.choice(_ODD_VALUES))


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
