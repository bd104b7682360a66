"""Wild, cyclic, absent or dangerous data spoils nothing but itself."""

import re

from harness.programs import c, go, one_c, one_go, programs
from harness.values import ADDRESS, ANYTHING, UNREADABLE, OneOf, bytes_of, check, cut

ESCAPES = '\033[2J\033]0;title\a\r\n"quoted\\" </script>\177\x9b'
INVALID = bytes_of(b"a\xff\x9b\xc0\x80z")
MARKED = OneOf({"$unavailable": ANYTHING}, {"$cut": ANYTHING}, cut(ANYTHING, ANYTHING))


def check_shown(glim, program, expected):
    prefix = program.fn("show")
    story = glim.trace(f"{prefix}*", "--", program).story()
    shown = {fn.removeprefix(prefix).lstrip("_"): (args, ret) for fn, args, ret in story}
    check(shown, {name: ({"before": 1, "v": value, "after": 2}, [3]) for name, value in expected.items()})


@programs(c("hostile", "gcc-O2-pie", "clang-O0-nopie"), guest=True)
def test_c(glim, program):
    expected = {
        "untouched": "never read by the program",
        "cycle": {"id": 5, "next": {"id": 5, "next": {"id": 5, "next": ADDRESS}}},
        "wild": {"before": 3, "wild": UNREADABLE, "wild_text": UNREADABLE, "after": "sound"},
        "kernel": UNREADABLE,
        "page_end": "edge",
        "unterminated": OneOf(UNREADABLE, {"$cut": "edges"}),
        "escapes": ESCAPES,
        "invalid": INVALID,
    }
    check_shown(glim, program, expected)


@programs(go("hostile"), guest=True)
def test_go(glim, program):
    expected = {
        "Untouched": "far away",
        "Cycle": {"ID": 5, "Next": {"ID": 5, "Next": {"ID": 5, "Next": ADDRESS}}},
        "SliceCycle": ANYTHING,  # endless without following a pointer: it need only come to an end
        "Wild": {"Before": 3, "Wild": UNREADABLE, "WildText": UNREADABLE, "After": "sound"},
        "HugeSlice": OneOf(UNREADABLE, cut([1, 2, 3] + [0] * 13, 1 << 60)),
        "HugeString": OneOf(UNREADABLE, cut("x" * 256, 1 << 60)),
        "NegativeLength": MARKED,
        "WildInterface": UNREADABLE,
        "GarbageMap": MARKED,
        "Escapes": ESCAPES,
        "Invalid": INVALID,
    }
    check_shown(glim, program, expected)


@programs(one_c("hostile"), one_go("hostile"))
def test_text_output_holds_no_control_characters(glim, program):
    escapes, invalid = glim.trace_text("*show*scapes", "*show*nvalid", "--", program).split("\n")[:-1]
    assert not re.search(r"[\x00-\x1f\x7f-\x9f]", escapes + invalid)
    assert r"\"quoted\\\" </script>" in escapes
    assert ", after=2) = 3" in escapes and ", after=2) = 3" in invalid
