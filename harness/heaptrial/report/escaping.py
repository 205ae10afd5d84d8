"""Keeps text from users and programs as text, in each format.

Every function spells out control characters and undecodable bytes, and shortens nothing.
"""

import re

from heaptrial.text import printable

# GitHub also makes links of bare addresses, mentions and issue numbers, and emoji of :names:.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+#=]+(?: |$)|[-= ]+$))")
_MARKDOWN_LINK_START = re.compile(r"(?i)[@#](?=\w)|:(?=//|[\w+-]+:)|www(?=\.)")
_WORD_JOINER = "&#8288;"

_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # Bare, these could be read as an argument of the \\ that ends the row before.
    **{character: "{" + character + "}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
_LATEX_LIGATURE = re.compile(r"([-',])(?=\1)")

_FORMULA_STARTS = ("=", "+", "-", "@")


def _flat(text: str) -> str:
    return printable(" ".join(text.split()))


def markdown_text(text: str) -> str:
    """One line, for a paragraph, a list item or a table's cell."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", _flat(text))
    escaped = _MARKDOWN_BLOCK_START.sub(r"\g<0>\\", escaped)
    return _MARKDOWN_LINK_START.sub(rf"\g<0>{_WORD_JOINER}", escaped)


def markdown_code(text: str) -> str:
    """A code span, for a command that will be copied. Not for a table's cell."""
    code = printable(text).replace("\n", "\\n")
    fence = "`" * (max(map(len, re.findall("`+", code)), default=0) + 1)
    return f"{fence} {code} {fence}" if "`" in code else f"{fence}{code or ' '}{fence}"


def latex_text(text: str) -> str:
    """One line of ASCII. pdflatex stops at letters that it lacks, so they show as code points."""
    letters = (
        _LATEX.get(letter, letter) if letter.isascii() else f"(U+{ord(letter):04X})"
        for letter in _flat(text)
    )
    return _LATEX_LIGATURE.sub(r"\1{}", "".join(letters))


def csv_text(text: str) -> str:
    """One line that no spreadsheet runs as a formula. Numbers do not go through this."""
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
    cell = re.sub(r';(?=[" ]*[-+=@])', ";'", _flat(text))
    return "'" + cell if cell.startswith(_FORMULA_STARTS) else cell
