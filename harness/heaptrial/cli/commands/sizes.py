import sys
from pathlib import Path
from typing import Annotated

from heaptrial.cli import app as options
from heaptrial.errors import InputError
from heaptrial.text import counted

BAR_WIDTH = 40
_OUT = "Where to write the counts; standard output by default."


@options.app.command(
    context_settings={"allow_interspersed_args": False},
    epilog=options.examples("heaptrial sizes --out sizes.toml -- ls -l /usr"),
)
def sizes(
    command: options.OwnCommand,
    out: Annotated[Path | None, options.flag("--out", "FILE", _OUT)] = None,
) -> None:
    """Record your own command's sizes, for `run --weights`."""
    from heaptrial.catalogue.weights import weights_from, weights_text
    from heaptrial.execute.sizes import count_sizes
    from heaptrial.store.folder import write_whole

    if out is not None and out.exists():
        raise InputError(f"{out} already exists: remove it, or choose another --out")
    counts = count_sizes(command)
    if out is None:
        print(weights_text(counts), end="")
    else:
        write_whole(out, weights_text(counts))
    total = counted(sum(counts.values()), "allocation")
    print(f"{total}, by the nearest size that is measured:", file=sys.stderr)
    for size, weight in weights_from(list(counts.items())).items():
        print(f"{size:>8} B {weight:6.1%} {'#' * round(weight * BAR_WIDTH)}", file=sys.stderr)
