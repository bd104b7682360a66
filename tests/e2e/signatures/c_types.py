"""Random C types. Each has a size, an alignment, and `scalars()`: (byte offset, path) for every scalar in
it, where the path is None unless the scalar is a float. The System V convention is decided from those.
"""

import struct

from harness.values import ADDRESS, Float, bytes_of

from .model import MAX_POINTERS, FloatType, Value, choose, quoted, random_integer, random_text


def _round_up(number, multiple):
    return -(-number // multiple) * multiple


def _braces(sources):
    return "{" + ", ".join(sources) + "}"


def _placed(c_type, offset, key):
    return [(offset + at, None if path is None else (key, *path)) for at, path in c_type.scalars()]


def _integer_literal(value):
    return f"({value + 1}LL - 1)" if value < 0 else f"{value}ULL"


class Scalar:
    size = 8

    @property
    def align(self):
        return self.size

    def scalars(self):
        return [(0, None)]


class Integer(Scalar):
    def __init__(self, name, size, signed):
        self.name, self.size, self.signed = name, size, signed

    def sample(self, rng, bits=None):
        value = random_integer(rng, bits or 8 * self.size, self.signed)
        return Value(_integer_literal(value), value)

    def decode(self, data):
        return int.from_bytes(data[: self.size], "little", signed=self.signed)


class Bool(Scalar):
    name, size = "bool", 1

    def sample(self, rng, bits=None):
        value = rng.random() < 0.5
        return Value(str(int(value)), value)


class Real(FloatType, Scalar):
    def scalars(self):
        return [(0, ())]

    def decode(self, data):
        return Float(struct.unpack_from("f" if self.size == 4 else "d", data)[0], self.size)


class Enum(Scalar):
    size = 4

    def __init__(self, declarations):
        tag = declarations.new_name("E")
        numbers = declarations.rng.sample(range(declarations.rng.choice([0, -50]), 100), 4)
        self.name, self.members = f"enum {tag}", {f"{tag}_{i}": number for i, number in enumerate(numbers)}
        declarations.lines.append(f"{self.name} {_braces(f'{k} = {v}' for k, v in self.members.items())};")

    def sample(self, rng):
        member = rng.choice(list(self.members))
        return Value("101", 101) if rng.random() < 0.15 else Value(member, member)


class String(Scalar):
    name = "text"

    def sample(self, rng):
        text = random_text(rng, rng.choice([8, 24, 60]))
        return Value("NULL", None) if rng.random() < 0.1 else Value(quoted(text), text)


class Untyped(Scalar):
    name = "void *"

    def sample(self, rng):
        return Value("NULL", None) if rng.random() < 0.3 else Value("&anchor", ADDRESS)


class Typedef:
    def __init__(self, declarations, base):
        self.name, self.size, self.align = declarations.new_name("t"), base.size, base.align
        self.scalars, self.sample = base.scalars, base.sample
        declarations.lines.append(f"typedef {base.name} {self.name};")


class Pointer(Scalar):
    def __init__(self, declarations, target):
        self.name, self.target, self.declarations = f"{target.name} *", target, declarations

    def sample(self, rng):
        if rng.random() < 0.1:
            return Value("NULL", None)
        value, variable = self.target.sample(rng), self.declarations.new_name("object")
        self.declarations.lines.append(f"static {self.target.name} {variable} = {value.source};")
        return Value(f"&{variable}", value.expected)


class Array:
    def __init__(self, declarations, item, length):
        self.name, self.item, self.length = declarations.new_name("array"), item, length
        self.size, self.align = item.size * length, item.align
        declarations.lines.append(f"typedef {item.name} {self.name}[{length}];")

    def scalars(self):
        return [scalar for i in range(self.length) for scalar in _placed(self.item, i * self.item.size, i)]

    def sample(self, rng):
        if self.item is CHAR:  # sometimes full, with no terminator
            text = "".join(rng.choices("abcxyz019", k=rng.randint(0, self.length)))
            return Value(quoted(text), text)
        items = [self.item.sample(rng) for _ in range(self.length)]
        expected = [item.expected for item in items]
        source = _braces(item.source for item in items)
        return Value(source, bytes_of(bytes(expected)) if self.item is BYTE else expected)


class Struct:
    """`members` are (type, width of the bit field or None)."""

    def __init__(self, declarations, members):
        self.name = f"struct {declarations.new_name('S')}"
        self.members = {f"m{i}": member for i, member in enumerate(members)}
        self.align = max(c_type.align for c_type, _ in members)
        self._scalars, bit = [], 0
        for name, (c_type, width) in self.members.items():
            unit = 8 * c_type.align
            if width is None or bit % unit + width > unit:
                bit = _round_up(bit, unit)
            self._scalars += _placed(c_type, bit // 8, name)
            bit += width or 8 * c_type.size
        self.size = _round_up(bit, 8 * self.align) // 8
        body = "".join(f" {t.name} {name}{f' : {w}' if w else ''};" for name, (t, w) in self.members.items())
        declarations.lines.append(f"{self.name} {{{body} }};")
        declarations.lines.append(f'_Static_assert(sizeof({self.name}) == {self.size}, "the layout");')

    def scalars(self):
        return self._scalars

    def sample(self, rng):
        values = {name: t.sample(rng, w) if w else t.sample(rng) for name, (t, w) in self.members.items()}
        source = _braces(value.source for value in values.values())
        return Value(source, {name: value.expected for name, value in values.items()})


class Union(Scalar):
    """Its first member is an integer that fills it, so every member has a known value."""

    def __init__(self, declarations):
        rng = declarations.rng
        first = rng.choice(WIDE_INTEGERS)
        others = [c_type for c_type in INTEGERS + REALS if c_type.size <= first.size]
        self.name, self.size = f"union {declarations.new_name('U')}", first.size
        self.members = {f"u{i}": t for i, t in enumerate([first, *rng.choices(others, k=rng.randint(1, 3))])}
        body = "".join(f" {c_type.name} {name};" for name, c_type in self.members.items())
        declarations.lines.append(f"{self.name} {{{body} }};")

    def sample(self, rng):
        data = rng.randbytes(self.size)
        expected = {name: c_type.decode(data) for name, c_type in self.members.items()}
        return Value(_braces([_integer_literal(expected["u0"])]), expected)


CHAR, BYTE = Integer("char", 1, True), Integer("unsigned char", 1, False)
WIDE_INTEGERS = [
    Integer(name, size, signed=not name.startswith(("u", "size")))
    for size, names in {
        2: ["short", "unsigned short", "int16_t", "uint16_t"],
        4: ["int", "unsigned", "int32_t", "uint32_t"],
        8: ["long", "unsigned long long", "int64_t", "size_t"],
    }.items()
    for name in names
]
# Pointers to these and arrays of them are text or bytes, not numbers.
CHARACTERS = [CHAR, BYTE, Integer("int8_t", 1, True), Integer("uint8_t", 1, False)]
INTEGERS = CHARACTERS + WIDE_INTEGERS
REALS = [Real("float", 4), Real("double", 8)]
BOOL, STRING, UNTYPED = Bool(), String(), Untyped()

LEAVES = {
    "integer": 30,
    "bool": 4,
    "real": 16,
    "enum": 5,
    "string": 9,
    "untyped": 2,
    "typedef": 3,
    "union": 4,
}


def _random_member(declarations, nesting, pointers):
    rng = declarations.rng
    kind = choose(rng, {"plain": 75, "bits": 12, "array": 8, "characters": 5})
    if kind == "bits":
        c_type = rng.choice(WIDE_INTEGERS + [BYTE, BOOL])
        return c_type, 1 if c_type is BOOL else rng.randint(1, 8 * c_type.size)
    if kind == "characters":
        return Array(declarations, rng.choice([CHAR, BYTE]), rng.randint(1, 20)), None
    c_type = random_type(declarations, nesting, pointers)
    if kind == "array" and c_type not in CHARACTERS:
        return Array(declarations, c_type, rng.randint(1, 4)), None
    return c_type, None


def random_type(declarations, nesting=3, pointers=MAX_POINTERS):
    rng = declarations.rng

    def record():
        count = rng.choice([1, 2, 2, 2, 3, 3, 4, 9 if nesting == 3 else 2])
        return Struct(
            declarations, [_random_member(declarations, nesting - 1, pointers) for _ in range(count)]
        )

    def pointer():
        target = random_type(declarations, nesting - 1, pointers - 1)
        return STRING if target in CHARACTERS else Pointer(declarations, target)

    makers = {
        "integer": lambda: rng.choice(INTEGERS),
        "bool": lambda: BOOL,
        "real": lambda: rng.choice(REALS),
        "enum": lambda: Enum(declarations),
        "string": lambda: STRING,
        "untyped": lambda: UNTYPED,
        "typedef": lambda: Typedef(declarations, rng.choice(WIDE_INTEGERS + REALS)),
        "union": lambda: Union(declarations),
        "struct": record,
        "pointer": pointer,
    }
    nested = {"struct": 10 * nesting, "pointer": 12 if nesting and pointers else 0}
    return makers[choose(rng, {**LEAVES, **nested})]()
