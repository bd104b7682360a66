"""Random Go types. `registers()` lists what a value takes under the register ABI: None for each integer
register and the path to the float for each float register. It raises StackOnly where there is no such list.
"""

from dataclasses import dataclass

from harness.values import ADDRESS, boxed, bytes_of, map_of

from .model import MAX_POINTERS, FloatType, Value, choose, quoted, random_integer, random_text


class StackOnly(Exception):
    pass


class Words:
    words = 1

    def registers(self):
        return [None] * self.words


def _within(key, registers):
    return [None if path is None else (key, *path) for path in registers]


def _nil(go_type):
    return Value(f"({go_type.name})(nil)", None)


def _composite(go_type, parts):
    return f"{go_type.name}{{{', '.join(parts)}}}"


@dataclass
class Integer(Words):
    name: str
    bits: int
    signed: bool

    def sample(self, rng):
        value = random_integer(rng, self.bits, self.signed)
        return Value(str(value), value)


class Bool(Words):
    name = "bool"

    def sample(self, rng):
        value = rng.random() < 0.5
        return Value(str(value).lower(), value)


class Real(FloatType):
    def registers(self):
        return [()]


@dataclass
class Complex:
    name: str
    part: Real

    def registers(self):
        return [("real",), ("imag",)]

    def sample(self, rng):
        real, imag = self.part.sample(rng), self.part.sample(rng)
        return Value(f"complex({real.source}, {imag.source})", {"real": real.expected, "imag": imag.expected})


class String(Words):
    name, words = "string", 2

    def sample(self, rng):
        text = random_text(rng, rng.choice([8, 24, 60]))
        return Value(quoted(text), text)


@dataclass
class Opaque(Words):
    name: str
    source: str

    def sample(self, rng):
        return _nil(self) if rng.random() < 0.3 else Value(self.source, ADDRESS)


class Error(Words):
    name, words = "error", 2

    def sample(self, rng):
        if rng.random() < 0.3:
            return Value("nil", None)
        text = random_text(rng)
        return Value(f"errors.New({quoted(text)})", boxed("*errors.errorString", text))


class Named:
    """`type name base`."""

    def __init__(self, declarations, base):
        self.name, self.base, self.registers = declarations.new_name("T"), base, base.registers
        declarations.lines.append(f"type {self.name} {base.name}")

    def sample(self, rng):
        value = self.base.sample(rng)
        return Value(f"{self.name}({value.source})", value.expected)


def _sequence(go_type, rng, length):
    items = [go_type.item.sample(rng) for _ in range(length)]
    expected = [item.expected for item in items]
    source = _composite(go_type, (item.source for item in items))
    return Value(source, bytes_of(bytes(expected)) if go_type.item is BYTE else expected)


class Array:
    def __init__(self, item, length):
        self.name, self.item, self.length = f"[{length}]{item.name}", item, length

    def registers(self):
        if self.length > 1:
            raise StackOnly
        return _within(0, self.item.registers()) if self.length else []

    def sample(self, rng):
        return _sequence(self, rng, self.length)


class Slice(Words):
    words = 3

    def __init__(self, item):
        self.name, self.item = f"[]{item.name}", item

    def sample(self, rng):
        longest = 16 if self.item in SCALARS else 3
        return _nil(self) if rng.random() < 0.1 else _sequence(self, rng, rng.randint(0, longest))


class Struct:
    def __init__(self, declarations, field_types):
        self.name = declarations.new_name("T")
        self.fields = {f"{'Ff'[i % 2]}{i}": field_type for i, field_type in enumerate(field_types)}
        body = "; ".join(f"{name} {field_type.name}" for name, field_type in self.fields.items())
        declarations.lines.append(f"type {self.name} struct {{ {body} }}")

    def registers(self):
        return [path for name, part in self.fields.items() for path in _within(name, part.registers())]

    def sample(self, rng):
        values = {name: part.sample(rng) for name, part in self.fields.items()}
        source = _composite(self, (value.source for value in values.values()))
        return Value(source, {name: value.expected for name, value in values.items()})


class Pointer(Words):
    def __init__(self, target):
        self.name, self.target = f"*{target.name}", target

    def sample(self, rng):
        if rng.random() < 0.1:
            return _nil(self)
        value = self.target.sample(rng)
        return Value(f"&[]{self.target.name}{{{value.source}}}[0]", value.expected)


class Map(Words):
    def __init__(self, key, item):
        self.name, self.key, self.item = f"map[{key.name}]{item.name}", key, item

    def sample(self, rng):
        if rng.random() < 0.1:
            return _nil(self)
        # Up to 8 entries fit one bucket or group; more take another layout.
        keys = (self.key.sample(rng) for _ in range(rng.randint(0, 14 if self.item in SCALARS else 3)))
        entries = [(key, self.item.sample(rng)) for key in {key.source: key for key in keys}.values()]
        source = _composite(self, (f"{key.source}: {item.source}" for key, item in entries))
        return Value(source, map_of((key.expected, item.expected) for key, item in entries))


class Interface(Words):
    name, words = "interface{}", 2

    def __init__(self, declarations, dynamic):
        self.dynamic = dynamic
        # The linker describes a type in DWARF only if a live variable has it.
        variable = declarations.new_name("described")
        declarations.lines.append(f"var {variable} {dynamic.name}\nfunc init() {{ keep(&{variable}) }}")

    def sample(self, rng):
        if rng.random() < 0.1:
            return Value("nil", None)
        value = self.dynamic.sample(rng)
        name = self.dynamic.name.replace("T", "main.T").replace("interface{}", "interface {}")
        return Value(f"({self.dynamic.name})({value.source})", boxed(name, value.expected))


INTEGERS = [Integer(f"{u}int{bits}", bits, not u) for u in ("", "u") for bits in (8, 16, 32, 64)]
INTEGERS += [Integer("int", 64, True), Integer("uint", 64, False), Integer("uintptr", 64, False)]
BYTE = next(integer for integer in INTEGERS if integer.name == "uint8")
REALS = [Real("float32", 4), Real("float64", 8)]
COMPLEXES = [Complex("complex64", REALS[0]), Complex("complex128", REALS[1])]
STRING, BOOL = String(), Bool()
OPAQUES = [Opaque("func()", "grow"), Opaque("chan int", "make(chan int)")]
SCALARS = INTEGERS + REALS + [STRING, BOOL]

LEAVES = {
    "integer": 30,
    "bool": 5,
    "real": 12,
    "complex": 2,
    "string": 12,
    "bytes": 3,
    "opaque": 2,
    "named": 3,
}
NESTED = {"struct": 20, "array": 6, "slice": 7, "map": 5}
INDIRECT = {"pointer": 9, "interface": 6, "error": 3}


def random_struct(declarations, nesting=2, pointers=MAX_POINTERS):
    count = declarations.rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 11 if nesting == 2 else 2])
    inner = 0 if count > 5 else nesting
    return Struct(declarations, [random_type(declarations, inner, pointers) for _ in range(count)])


def random_type(declarations, nesting=3, pointers=MAX_POINTERS):
    rng = declarations.rng

    def inner(followed=0):
        return random_type(declarations, nesting - 1, pointers - followed)

    def array():
        item = inner()
        return Array(item, rng.choice([1, 1, 2, 3] + ([] if item is BYTE else [0])))

    def interface():
        dynamic = inner(1)
        return dynamic if isinstance(dynamic, (Interface, Error)) else Interface(declarations, dynamic)

    makers = {
        "integer": lambda: rng.choice(INTEGERS),
        "bool": lambda: BOOL,
        "real": lambda: rng.choice(REALS),
        "complex": lambda: rng.choice(COMPLEXES),
        "string": lambda: STRING,
        "bytes": lambda: rng.choice([Slice(BYTE), Array(BYTE, rng.randint(1, 40))]),
        "opaque": lambda: rng.choice(OPAQUES),
        "named": lambda: Named(declarations, rng.choice([kind for kind in SCALARS if kind is not BYTE])),
        "struct": lambda: random_struct(declarations, nesting - 1, pointers),
        "array": array,
        "slice": lambda: Slice(inner()),
        "map": lambda: Map(rng.choice([STRING, rng.choice(INTEGERS)]), inner()),
        "pointer": lambda: Pointer(inner(1)),
        "interface": interface,
        "error": Error,
    }
    weights = {**LEAVES, **(NESTED if nesting else {}), **(INDIRECT if nesting and pointers else {})}
    return makers[choose(rng, weights)]()
