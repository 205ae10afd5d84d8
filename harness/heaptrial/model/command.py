"""One way to start a subject's program."""

from pydantic import BaseModel

MEMORY_CAP_KIB = 2 << 20


class Command(BaseModel):
    argv: list[str]
    files: list[str] = []
    """The files and folders that it needs, its program among them, as absolute paths."""
    env: dict[str, str] = {}
    folder: str | None = None
    """None gives each trial an empty scratch folder."""
    input: str | None = None
    input_path: str | None = None
    timeout_s: float = 2.0
    """Zero is no limit, here and for memory."""
    memory_kib: int = MEMORY_CAP_KIB
    keep_bytes: int = 512
    """How much of each output stream is stored."""
    observe: bool = False
    discard_stdout: bool = False
    network: bool = False

    @classmethod
    def of(cls, program: object, *arguments: object, **settings: object) -> "Command":
        """For a program that needs no file but itself."""
        argv = [str(word) for word in (program, *arguments)]
        return cls.model_validate({"argv": argv, "files": argv[:1], **settings})
