"""A Go program of functions and methods named sigN."""

import random

from . import go_types
from .model import MAX_POINTERS, ROUNDS, Declarations, ExpectedCall, Generated, excusing

PROBE = "main.*sig*"
INTEGER_REGISTERS, FLOAT_REGISTERS = 9, 15

PRELUDE = """package main

import "errors"

var _ = errors.New
var round int
var kept []interface{}

//go:noinline
func keep(value interface{}) { kept = append(kept, value) }

//go:noinline
func grow() { descend(40) }

//go:noinline
func descend(levels int) byte {
    var frame [512]byte
    if levels > 0 {
        frame[levels] = descend(levels - 1)
    }
    return frame[round]
}
"""

# Each gives the function another prologue or epilogue.
BODIES = [
    "",
    "",
    "grow()",
    "defer grow()",
    "var frame [300]int; frame[round] = 1; kept[0] = frame[round+1]",
    "var frame [9000]int; frame[round] = 1; kept[0] = frame[round+1]",
]


def _float_registers(types, register_abi):
    """For each of a list of arguments or of results, the paths to its floats that travel in registers."""
    integers, floats = (INTEGER_REGISTERS, FLOAT_REGISTERS) if register_abi else (0, 0)
    for go_type in types:
        try:
            registers = go_type.registers()
        except go_types.StackOnly:
            registers = []
        paths = [path for path in registers if path is not None]
        if len(registers) - len(paths) > integers or len(paths) > floats:
            yield []
            continue
        integers -= len(registers) - len(paths)
        floats -= len(paths)
        yield paths


class Function:
    def __init__(self, declarations, index):
        rng = self.rng = declarations.rng
        self.name = f"sig{index}"
        self.receiver = self._random_receiver(declarations) if rng.random() < 0.25 else None
        self.parameters = [("recv", self.receiver)] if self.receiver else []
        for i, go_type in enumerate(self._random_parameters(declarations)):
            self.parameters.append(("_" if rng.random() < 0.07 else f"a{i}", go_type))
        self.results = [
            go_types.random_type(declarations) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3, 6]))
        ]
        self.named_results = rng.random() < 0.3

    def _random_receiver(self, declarations):
        base = go_types.random_struct(declarations, pointers=MAX_POINTERS - 1)
        return self.rng.choice([base, go_types.Pointer(base)])

    def _random_parameters(self, declarations):
        if self.rng.random() < 0.1:  # enough to run out of either kind of register
            pool = self.rng.choice([go_types.SCALARS, go_types.REALS + [go_types.BYTE]])
            return self.rng.choices(pool, k=self.rng.randint(12, 30))
        return [go_types.random_type(declarations) for _ in range(self.rng.randint(0, 7))]

    @property
    def fn(self):
        if isinstance(self.receiver, go_types.Pointer):
            return f"main.({self.receiver.name}).{self.name}"
        return f"main.{self.receiver.name}.{self.name}" if self.receiver else f"main.{self.name}"

    @property
    def declaration(self):
        parameters = [f"{name} {go_type.name}" for name, go_type in self.parameters]
        receiver = f"({parameters.pop(0)}) " if self.receiver else ""
        results = [(f"r{i} " if self.named_results else "") + t.name for i, t in enumerate(self.results)]
        return f"func {receiver}{self.name}({', '.join(parameters)}) ({', '.join(results)})"

    def definition(self, results_by_round):
        body = [self.rng.choice(BODIES)]
        body += [f"keep(&{name})" for name, _ in self.parameters if name != "_" and self.rng.random() < 0.15]
        # Older Go leaves no trace of a small blank parameter but in the location of the next one.
        names = [name for name, _ in self.parameters]
        body += [f"keep(&{name})" for i, name in enumerate(names) if name != "_" and "_" in names[:i][-2:]]
        returns = [f"return {', '.join(value.source for value in values)}" for values in results_by_round]
        body += [f"if round == {i} {{ {statement} }}" for i, statement in enumerate(returns[:-1])]
        if not self.results and not any(body[: 1 - ROUNDS]):
            body = []  # a lone instruction, which is both its entry and its return
        return "\n\t".join([f"//go:noinline\n{self.declaration} {{", *body, returns[-1]]) + "\n}"

    def call(self, arguments):
        sources = [value.source for value in arguments]
        receiver = f"({sources.pop(0)})." if self.receiver else ""
        return f"{receiver}{self.name}({', '.join(sources)})"

    def expected(self, arguments, results, register_abi):
        def seen(values, types):
            paths = _float_registers(types, register_abi)
            return [excusing(value.expected, floats) for value, floats in zip(values, paths)]

        names, types = [name for name, _ in self.parameters], [go_type for _, go_type in self.parameters]
        args = {name: value for name, value in zip(names, seen(arguments, types)) if name != "_"}
        return ExpectedCall(self.fn, self.declaration, args, seen(results, self.results))


def generate(seed, count, register_abi):
    rng = random.Random(seed)
    declarations = Declarations(rng)
    definitions, main, calls = [], ["keep(nil)"], []
    for index in range(count):
        function = Function(declarations, index)
        results = [[go_type.sample(rng) for go_type in function.results] for _ in range(ROUNDS)]
        definitions.append(function.definition(results))
        for i in range(ROUNDS):
            arguments = [go_type.sample(rng) for _, go_type in function.parameters]
            # A new goroutine has a small stack, which then moves during the call.
            definitions.append(f"func call{index}_{i}() {{ {function.call(arguments)}; done <- true }}")
            main.append(f"round = {i}; go call{index}_{i}(); <-done")
            calls.append(function.expected(arguments, results[i], register_abi))
    ending = "var done = make(chan bool)\n\nfunc main() {\n\t" + "\n\t".join(main) + "\n}\n"
    return Generated("\n\n".join([PRELUDE, *declarations.lines, *definitions, ending]), calls)
