"""What the observer says of blocks, for programs without marks."""

import pytest

from heaptrial.builder.compiler import native_tools
from heaptrial.execute.runner import Runner
from heaptrial.model import Arm, Command
from heaptrial.model.trial import Heap
from outside_support import stand_in
from support import toy

PAGE = 4096


@pytest.fixture(scope="module")
def observe():
    runner = Runner(native_tools())

    def run(*arguments, library=None, track=True):
        library = library or str(toy())
        arm = Arm(name="it", spec="", origin="", path=library, sha256="")
        command = Command(
            argv=[str(stand_in("tracked.c")), *map(str, arguments)],
            env={"HEAPTRIAL_TRACK": "1"} if track else {},
            observe=True,
            timeout_s=60,
        )
        [trial] = runner.launch(command, arm, 1, runner.tools.observer)
        return trial

    yield run
    runner.close()


@pytest.mark.parametrize(
    ("state", "offset", "place"),
    [
        ("live", 0, "live"),
        ("live", PAGE - 1, "live"),
        ("live", PAGE, "border"),
        ("live", 2 * PAGE - 1, "border"),
        ("live", 2 * PAGE, "elsewhere"),
        ("live", -1, "border"),
        ("live", -PAGE - 1, "elsewhere"),
        ("freed", 0, "freed"),
        ("freed", PAGE - 1, "freed"),
        ("freed", PAGE, "elsewhere"),
    ],
)
def test_a_fault_is_placed_against_the_blocks(observe, state, offset, place):
    assert observe(state, offset).heap.fault_place == place


def test_tracking_is_off_unless_asked_for(observe):
    assert observe("live", 0, track=False).heap is None


def test_tracking_leaves_the_heap_as_it_was(observe):
    tracked, plain = (observe("layout", library="libc.so.6", track=on) for on in (True, False))
    assert len(tracked.stdout.split()) == 10
    assert tracked.stdout == plain.stdout
    assert tracked.operations == plain.operations


@pytest.mark.parametrize(("what", "calls"), [("threads", 4 * 19999 * 3), ("failed-realloc", 2)])
def test_correct_use_is_never_a_bad_free(observe, what, calls):
    trial = observe(what, library="libc.so.6")
    assert trial.exit == 0
    assert trial.heap == Heap(calls_begun=calls, calls_finished=calls)


def test_a_full_table_places_no_fault(observe):
    trial = observe("too-many")
    assert trial.stop.signal == 11
    assert trial.heap.overflowed
    assert trial.heap.fault_place is None


@pytest.mark.parametrize("what", ["misaligned-exit", "failed-lookups"])
def test_the_observer_does_not_end_a_program_that_would_live(observe, what):
    assert observe(what, library="libc.so.6").exit == 0
