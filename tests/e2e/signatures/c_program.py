"""A C program of functions named sigN.

They keep the standard convention, unless `alterable`: then they are static, with unused and constant
arguments and ignored results, which invites the compiler to clone them and to change how they are called.
"""

import random

from . import c_types
from .model import ROUNDS, Declarations, ExpectedCall, Generated, excusing

PROBE = "sig*"
INTEGER_REGISTERS, FLOAT_REGISTERS = 6, 8

PRELUDE = """#include "fixture.h"

typedef const char *text;
static volatile int turn;
static volatile uint64_t sink;
static volatile double real_sink;
static int anchor;

TRACED void elsewhere(void) { sink += anchor; }
"""

# Each gives the function another prologue or epilogue.
BODIES = [
    "",
    "",
    "elsewhere();",
    "char frame[5000]; USE(frame);",
    "_Alignas(64) char aligned[64]; USE(aligned);",
    "char *dynamic = __builtin_alloca(turn + 20); USE(dynamic);",
]


def _classify(c_type):
    """(integer registers, float registers, paths to the floats in those), or None if it goes in memory."""
    if c_type.size > 16:
        return None
    integers, floats, paths = 0, 0, []
    for word in range(-(-c_type.size // 8)):
        parts = [path for offset, path in c_type.scalars() if offset // 8 == word]
        if None in parts:
            integers += 1
        else:
            floats += 1
            paths += parts
    return integers, floats, paths


def _float_registers(types, integers):
    floats = FLOAT_REGISTERS
    for needs in map(_classify, types):
        if needs is None or needs[0] > integers or needs[1] > floats:
            yield []
            continue
        integers -= needs[0]
        floats -= needs[1]
        yield needs[2]


def _expression(c_type, value):
    return f"({c_type.name}){value.source}"


class Function:
    def __init__(self, declarations, index, alterable):
        rng = self.rng = declarations.rng
        self.index, self.name, self.alterable = index, f"sig{index}", alterable
        if rng.random() < 0.1:  # enough to run out of either kind of register
            types = rng.choices(c_types.INTEGERS + c_types.REALS * 8, k=rng.randint(12, 24))
        else:
            types = [c_types.random_type(declarations) for _ in range(rng.randint(0, 8))]
        self.parameters = {f"a{i}": c_type for i, c_type in enumerate(types)}
        self.result = c_types.random_type(declarations) if rng.random() < 0.85 else None
        self.arguments = {name: self._values(c_type) for name, c_type in self.parameters.items()}
        self.results = self._values(self.result) if self.result else None

    def _sometimes_if_alterable(self):
        return self.alterable and self.rng.random() < 0.25

    def _values(self, c_type):
        if self._sometimes_if_alterable():
            return [c_type.sample(self.rng)] * ROUNDS
        return [c_type.sample(self.rng) for _ in range(ROUNDS)]

    @property
    def declaration(self):
        parameters = ", ".join(f"{c_type.name} {name}" for name, c_type in self.parameters.items())
        return f"{self.result.name if self.result else 'void'} {self.name}({parameters or 'void'})"

    def _use(self, name, c_type):
        """Using its address moves an argument to the stack; using its value leaves it where it came."""
        if self._sometimes_if_alterable():
            return ""
        if self.rng.random() < 0.75:
            if c_type in c_types.REALS:
                return f"real_sink = {name};"
            if c_type in c_types.INTEGERS or isinstance(c_type, (c_types.Pointer, c_types.String)):
                return f"sink = (uint64_t){name};"
        return f"USE({name});"

    def definition(self):
        # The index keeps equal functions from being merged.
        body = [f"sink = {self.index};", self.rng.choice(BODIES)]
        body += [self._use(name, c_type) for name, c_type in self.parameters.items()]
        if self.result:
            returns = [f"return {_expression(self.result, value)};" for value in self.results]
            body += [f"if (turn == {i}) {line}" for i, line in enumerate(returns[:-1])] + returns[-1:]
        linkage = "static __attribute__((noinline))" if self.alterable else "TRACED"
        return "\n    ".join([f"{linkage} {self.declaration}\n{{", *filter(None, body)]) + "\n}"

    def calls(self):
        ignored = not self.result or self._sometimes_if_alterable()
        for i in range(ROUNDS):
            arguments = (
                _expression(self.parameters[name], values[i]) for name, values in self.arguments.items()
            )
            call = f"{self.name}({', '.join(arguments)})"
            statement = f"{call};" if ignored else f"{{ {self.result.name} result = {call}; USE(result); }}"
            yield f"turn = {i}; {statement}"

    def expected(self, i):
        returned = _classify(self.result) if self.result else (0, 0, [])
        # A result in memory takes a register for its address.
        paths = _float_registers(self.parameters.values(), INTEGER_REGISTERS - (returned is None))
        args = {
            name: excusing(values[i].expected, p) for (name, values), p in zip(self.arguments.items(), paths)
        }
        ret = [excusing(self.results[i].expected, returned[2] if returned else [])] if self.result else []
        return ExpectedCall(self.name, self.declaration, args, ret)


def generate(seed, count, alterable):
    declarations = Declarations(random.Random(seed))
    functions = [Function(declarations, index, alterable) for index in range(count)]
    definitions = [function.definition() for function in functions]
    main = "\n    ".join(["int main(void)\n{", *(line for f in functions for line in f.calls()), "return 0;"])
    source = "\n\n".join([PRELUDE, "\n".join(declarations.lines), *definitions, main + "\n}\n"])
    return Generated(source, [function.expected(i) for function in functions for i in range(ROUNDS)])
