"""Random expressions over the globals of the ring fixtures, each with the value that it must have."""

import operator
from dataclasses import dataclass
from typing import Optional

INTEGERS = {
    "s8": -100,
    "s16": -30_000,
    "s32": -2_000_000_000,
    "s64": -9_000_000_000_000_000_000,
    "u8": 200,
    "u16": 60_000,
    "u32": 4_000_000_000,
    "u64": 18_000_000_000_000_000_000,
    "none": 0,
}
STRINGS = {"word": "lamp", "words": "lamp shade", "blank": ""}
LITERALS = [0, 1, 2, 3, 7, 255, 256, 2**31 - 1, 2**31, 2**32, 2**63 - 1]
TEXTS = ["", "l", "lam", "lamp", "lamps", "shade", "lamp shade"]


def _quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "/": lambda a, b: _quotient(a, b) if b else None,
    "%": lambda a, b: a - b * _quotient(a, b) if b else None,
}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def wrap(value, signed, bits=64):
    if value is None:
        return None
    value %= 2**bits
    return value - 2**bits if signed and value >= 2 ** (bits - 1) else value


@dataclass(frozen=True)
class Expression:
    text: str
    value: Optional[object]  # None if it divides by zero
    signed: bool = True


def _apply(function, signed, *operands):
    values = [wrap(operand.value, signed) for operand in operands]
    return None if None in values else function(*values)


def _truth(text, value):
    return Expression(f"((int64)({text}))", None if value is None else int(value))


class Generator:
    """`qualify` gives the source name of a global."""

    def __init__(self, rng, qualify):
        self._rng, self._qualify = rng, qualify

    def integer(self, depth):
        if depth == 0:
            return self._leaf()
        forms = [self._unary, self._cast, self._shift, self._comparison, self._logic, self._choice]
        return self._rng.choice([*forms, self._string_test, *[self._arithmetic] * 5])(depth - 1)

    def string(self, depth):
        if depth == 0:
            return self._string_leaf()
        test, yes, no = self.integer(depth - 1), self._string_leaf(), self._string_leaf()
        value = None if test.value is None else (yes if test.value else no).value
        return Expression(f"({test.text} ? {yes.text} : {no.text})", value)

    def _leaf(self):
        if self._rng.random() < 0.3:
            number = self._rng.choice(LITERALS)
            return Expression(str(number), number)
        name = self._rng.choice(list(INTEGERS))
        return Expression(self._qualify(name), INTEGERS[name], signed=name != "u64")

    def _string_leaf(self):
        if self._rng.random() < 0.4:
            text = self._rng.choice(TEXTS)
            return Expression(f'"{text}"', text)
        name = self._rng.choice(list(STRINGS))
        return Expression(self._qualify(name), STRINGS[name])

    def _unary(self, depth):
        symbol, function = self._rng.choice([("-", operator.neg), ("~", operator.invert)])
        a = self.integer(depth)
        signed = a.signed or symbol == "-"
        return Expression(f"({symbol}{a.text})", wrap(_apply(function, signed, a), signed), signed)

    def _cast(self, depth):
        signed, bits, a = self._rng.random() < 0.5, self._rng.choice([8, 16, 32, 64]), self.integer(depth)
        name = f"{'' if signed else 'u'}int{bits}"
        return Expression(f"(({name}){a.text})", wrap(a.value, signed, bits), signed or bits < 64)

    def _shift(self, depth):
        symbol, function = self._rng.choice([("<<", operator.lshift), (">>", operator.rshift)])
        a, count = self.integer(depth), self._rng.randrange(64)
        value = wrap(_apply(lambda number: function(number, count), False, a), False)
        return Expression(f"(((uint64){a.text}) {symbol} {count})", value, signed=False)

    def _arithmetic(self, depth):
        symbol, a, b = self._rng.choice(list(ARITHMETIC)), self.integer(depth), self.integer(depth)
        signed = a.signed and b.signed
        value = wrap(_apply(ARITHMETIC[symbol], signed, a, b), signed)
        return Expression(f"({a.text} {symbol} {b.text})", value, signed)

    def _comparison(self, depth):
        symbol, a, b = self._rng.choice(list(COMPARISONS)), self.integer(depth), self.integer(depth)
        return _truth(f"{a.text} {symbol} {b.text}", _apply(COMPARISONS[symbol], a.signed and b.signed, a, b))

    def _logic(self, depth):
        symbol, a, b = self._rng.choice(["&&", "||"]), self.integer(depth), self.integer(depth)
        deciding = a if a.value is None or bool(a.value) == (symbol == "||") else b
        return _truth(f"{a.text} {symbol} {b.text}", _apply(bool, True, deciding))

    def _choice(self, depth):
        test, yes, no = (self.integer(depth) for _ in range(3))
        signed = yes.signed and no.signed
        value = None if test.value is None else wrap((yes if test.value else no).value, signed)
        return Expression(f"({test.text} ? {yes.text} : {no.text})", value, signed)

    def _string_test(self, _depth):
        a, b, count = self._string_leaf(), self._string_leaf(), self._rng.randrange(1, 12)
        tests = [
            (f"{a.text} == {b.text}", a.value == b.value),
            (f"{a.text} != {b.text}", a.value != b.value),
            (f"strncmp({a.text}, {b.text}, {count}) == 0", a.value[:count] == b.value[:count]),
            (f"strcontains({a.text}, {b.text})", b.value in a.value),
            (f"len({a.text})", len(a.value)),
        ]
        return _truth(*self._rng.choice(tests))
