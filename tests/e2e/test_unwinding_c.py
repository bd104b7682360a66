"""C programs that a careless return probe breaks. Each checks itself, and exits 0 only if it was unharmed."""

from collections import Counter

from harness.programs import c, programs
from harness.values import ADDRESS, OneOf, check

UNWIND = c("unwind")


@programs(UNWIND, guest=True)
def test_longjmp(glim, program):
    trace = glim.trace("catcher", "middle", "thrower", "--", program, "longjmp")
    expected = [
        ("catcher", {"jump": 1}, [-1]),
        ("middle", {"jump": 1}, "unwound"),
        ("thrower", {"jump": 1}, "unwound"),
        ("catcher", {"jump": 0}, [7]),
        ("middle", {"jump": 0}, [6]),
        ("thrower", {"jump": 0}, [5]),
    ]
    check(trace.story(), expected)
    assert [call["depth"] for call in trace.calls] == [0, 1, 2] * 2


@programs(UNWIND[:2])
def test_abandoned_frames_leak_nothing(glim, program):
    *abandoned, middle, thrower = glim.trace("middle", "thrower", "--", program, "many_longjmps").calls
    seen = Counter((call.fn, call["depth"], str(call.outcome)) for call in abandoned)
    assert seen == {("middle", 0, "unwound"): 5000, ("thrower", 1, "unwound"): 5000}
    assert (middle.outcome, thrower.outcome) == ([6], [5])


@programs(UNWIND)
def test_pthread_exit(glim, program):
    story = glim.trace("quitter", "--", program, "pthread_exit").story()
    check(story, [("quitter", {"quit": 1}, "unwound"), ("quitter", {"quit": 0}, [5])])


@programs(UNWIND)
def test_a_fiber_resumed_on_another_thread(glim, program):
    expected = [
        ("yielding", {"n": 21}, OneOf([42], "unwound")),
        ("plain", {"n": 1}, [2]),
        ("plain", {"n": 2}, [3]),
    ]
    check(glim.trace("yielding", "plain", "--", program, "fiber").story(), expected)


@programs(UNWIND)
def test_dlsym_next(glim, program):
    trace = glim.trace("find_next", "plain", "--", program, "dlsym")
    expected = [("find_next", {"name": "getpid"}, OneOf([ADDRESS], "tail_call")), ("plain", {"n": 1}, [2])]
    check(trace.story(), expected)
    assert trace.only("plain")["depth"] == 0


@programs(UNWIND)
def test_functions_that_look_at_their_callers(glim, program, processes):
    frames = int(processes.output(program, "caller"))
    story = glim.trace("called_from_program", "count_frames", "--", program, "caller").story()
    check(story, [("called_from_program", {}, [True]), ("count_frames", {}, [frames])])


@programs(UNWIND[:3], guest=True)
def test_a_seccomp_filter_that_kills(glim, program):
    story = glim.trace("plain", "--", program, "seccomp").story()
    check(story, [("plain", {"n": 1}, [2]), ("plain", {"n": 2}, [3])])
