"""The native machine, the BPF machine and Python agree on random expressions. GLIM_TEST_SEED picks others."""

import random

from harness import settings
from harness.ask import Run
from harness.expressions import Generator
from harness.programs import one_c, one_go, programs

ROUNDS = 3 if settings.IN_GUEST else 20


@programs(one_c("ring"), one_go("ring"), guest=True)
def test_random_expressions(glim, program, ring):
    generator = Generator(random.Random(f"{settings.SEED} {program.origin.is_go}"), program.fn)
    for _ in range(ROUNDS):
        batch = [generator.integer(depth) for depth in [1, 2, 3] * 4] + [
            generator.string(2) for _ in range(3)
        ]
        expected = {
            item.text: {"$unavailable": "unreadable"} if item.value is None else item.value for item in batch
        }
        for machine, options in {"native": [], "BPF": ["--at", program.fn("mix")]}.items():
            run = Run(glim.start("peek", "--json", "-p", ring.pid, "-n", 1, *options, *expected))
            (sample,) = run.samples()
            wrong = [(text, sample[text], value) for text, value in expected.items() if sample[text] != value]
            assert not wrong, f"the {machine} machine is wrong: {wrong}"
