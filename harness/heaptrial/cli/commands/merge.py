from heaptrial.cli import app as options
from heaptrial.paths import user_path


@options.app.command(epilog=options.examples("heaptrial merge part-1 part-2 --out whole"))
def merge(folders: options.Folders, out: options.Out = None) -> None:
    """Put the results of `run --shard` together as one run."""
    from heaptrial.cli.display import showing_progress
    from heaptrial.cli.running import show_finished
    from heaptrial.pipeline import merge as merging

    with showing_progress() as progress:
        finished = merging.merge(folders, user_path(out) if out else None, progress)
    show_finished(finished)
