/* Trying probes on a child of glim's own, before trusting them with a target. */
#pragma once

#include "engine/bpf/links.h"

enum self_test {
    SELF_TEST_PASSED,
    SELF_TEST_NO_PROBE,  /* it could not be placed; the error says why */
    SELF_TEST_NO_EFFECT, /* it was placed, and did not fire */
    SELF_TEST_KILLED,
};

/* Some kernels end a return probe with a system call of their own, for which a strict seccomp filter kills
 * the process. This tries one under such a filter. Its link stays in `links`, since closing one is slow. */
enum self_test self_test_return_probe(struct links *links, struct error *error);
