"""What the two generators share.

A type has a `name` in its language and `sample(rng)`, which gives a Value.
"""

import random
import struct
from dataclasses import dataclass, field

from harness.values import Float, in_float_register

# Pointers in a chain, so that no value is cut at the default --max-depth.
MAX_POINTERS = 3
# Each function is called this often, with other values each time.
ROUNDS = 2


@dataclass
class Value:
    source: str
    expected: object


@dataclass
class ExpectedCall:
    fn: str
    declaration: str
    args: dict
    ret: list


@dataclass
class Generated:
    source: str
    calls: list


@dataclass
class Declarations:
    """The types and variables that must precede the functions."""

    rng: random.Random
    lines: list = field(default_factory=list)
    _names: int = 0

    def new_name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"


def choose(rng, weights):
    """A key of `weights`, by weight."""
    return rng.choices(list(weights), list(weights.values()))[0]


def random_integer(rng, bits, signed):
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    return rng.choice([low, high, 0, -1 if signed else 1]) if rng.random() < 0.2 else rng.randint(low, high)


def random_float(rng, size):
    value = rng.uniform(-1, 1) * 10.0 ** rng.choice([0, 0, 3, 6, -9, 20])
    return struct.unpack("f", struct.pack("f", value))[0] if size == 4 else value


def random_text(rng, longest=24):
    alphabet = "abcdefghijklmnopqrstuvwxyzABC0189 _/" + rng.choice(["", "", "é世🙂", '"\\\n\t'])
    return "".join(rng.choices(alphabet, k=rng.randint(0, longest)))


def quoted(text):
    """A string literal for both languages."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in text.encode())
    return '"' + "".join(plain) + '"'


def excusing(expected, paths):
    """`expected`, with the float at each path of keys and indices allowed to be in a register."""
    if not paths:
        return expected
    if () in paths:
        return in_float_register(expected)
    parts = expected.items() if isinstance(expected, dict) else enumerate(expected)
    excused = {key: excusing(part, [path[1:] for path in paths if path[0] == key]) for key, part in parts}
    return excused if isinstance(expected, dict) else list(excused.values())


@dataclass
class FloatType:
    name: str
    size: int

    def sample(self, rng):
        value = random_float(rng, self.size)
        return Value(value.hex(), Float(value, self.size))
