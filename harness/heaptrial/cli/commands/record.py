import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from heaptrial.cli import app as options
from heaptrial.errors import InputError
from heaptrial.text import counted, printable, signal_name

if TYPE_CHECKING:
    from heaptrial.execute.recording import Recording

_OUT = "The trace to write. It must not exist yet."
_LIMIT = "Stop recording after this many MiB of events; 1024 by default, and at most."


def _cautions(seen: "Recording", program: str, limit_mib: int) -> Iterator[str]:
    if seen.status < 0:
        yield f"{program} ended by {signal_name(-seen.status)}; its calls until then are kept"
    if seen.status > 0:
        yield f"{program} exited with status {seen.status}"
    if seen.at_limit:
        yield (
            f"recording stopped at a limit ({limit_mib:,} MiB of events, or one on live blocks, "
            "threads or nested forks); the trace holds the calls until then"
        )
    if seen.still_running:
        yield f"processes that outlived {program} are recorded until then: {seen.still_running}"
    if seen.processes_missed and not seen.at_limit:
        yield f"too many processes ran at once, so some are left out: {seen.processes_missed}"
    if seen.unknown_blocks:
        yield f"left out: {counted(seen.unknown_blocks, 'call')} on blocks of unknown origin"


@options.app.command(
    context_settings={"allow_interspersed_args": False},
    epilog=options.examples(
        "heaptrial record --out build.trace -- make -j4",
        "heaptrial run -a scudo --suite replay=build.trace",
        "heaptrial run -a scudo --weights build.trace",
    ),
)
def record(
    command: options.OwnCommand,
    out: Annotated[Path, options.flag("--out", "FILE", _OUT)],
    limit: Annotated[int | None, options.flag("--limit", "MIB", _LIMIT)] = None,
) -> None:
    """Record your own command's allocations, to replay them under any allocator."""
    from heaptrial.catalogue.traces import LIMIT_MIB
    from heaptrial.execute import recording

    limit = LIMIT_MIB if limit is None else limit
    if not 1 <= limit <= LIMIT_MIB:
        raise InputError(f"--limit {limit}: expected between 1 and {LIMIT_MIB} MiB")
    seen = recording.record(command, out, limit << 20)
    size, processes = out.stat().st_size, "process" if seen.processes == 1 else "processes"
    crossed = f"; {counted(seen.crossings, 'block')} crossed threads" if seen.crossings else ""
    lines = [
        *(f"warning: {text}" for text in _cautions(seen, command[0], limit)),
        f"{out}: {counted(seen.calls, 'call')} in {size:,} bytes ({size / seen.calls:.2f} a call), "
        f"from {counted(seen.threads, 'thread')} in {seen.processes:,} {processes}{crossed}",
        f"Next: heaptrial run --suite {shlex.quote(f'replay={out}')}",
    ]
    print(printable("\n".join(lines)), file=sys.stderr)
