from heaptrial.cli import app as options
from heaptrial.paths import user_path


@options.app.command(epilog=options.examples("heaptrial compare monday tuesday --out changes"))
def compare(folders: options.Folders, out: options.Out = None) -> None:
    """Set the verdicts of several runs side by side, such as one for each glibc."""
    from heaptrial.cli.running import show_finished
    from heaptrial.pipeline.compare import compare_folders

    show_finished(compare_folders(folders, user_path(out) if out else None))
