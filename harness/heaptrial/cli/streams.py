"""Standard output and error, made so that neither can change what a run means."""

import io
import sys
from typing import Any

from heaptrial.text import without_log_commands


class _Pipe(io.FileIO):
    def write(self, content: Any) -> int:
        """A reader that has left, such as `head`, loses the rest. The exit status stays true."""
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


class _Log(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(without_log_commands(text))
        return len(text)


def guard_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        file = _Pipe(stream.fileno(), "w", closefd=False) if stream else _Pipe("/dev/null", "w")
        encoding = stream.encoding if stream else None
        log = _Log(io.BufferedWriter(file), encoding, "backslashreplace", line_buffering=True)
        setattr(sys, name, log)
