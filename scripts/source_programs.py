"""Usage: source_programs.py FOLDER. Fills a new folder with real programs, as workloads that each
allocator's own compiler builds. Then: heaptrial run --suite programs=FOLDER ..."""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from heaptrial.builder import crates, debian
from heaptrial.catalogue.recipe import Source

APPS = Path(__file__).resolve().parents[1] / "workloads" / "apps"
SQL_INPUT = f"""\
generate = ["{{python}}", "{APPS}/sqlite_input.py", "1"]
stdin = "{{inputs}}/script.sql"
"""

SQLITE_MAIN = """
static int print_row(void *unused, int count, char **values, char **names) {
    for (int i = 0; i < count; i++) puts(values[i]);
    return 0;
}

/* The script ends in a query for a digest. This prints the rows themselves. */
static void print_query(sqlite3_context *call, int count, sqlite3_value **query) {
    const char *text = (const char *)sqlite3_value_text(query[0]);
    if (sqlite3_exec(sqlite3_context_db_handle(call), text, print_row, NULL, NULL)) exit(1);
}

int main(void) {
    char *script = NULL;
    size_t room;
    sqlite3 *db;
    return getdelim(&script, &room, 0, stdin) < 0 || sqlite3_open(":memory:", &db) ||
           sqlite3_create_function(db, "sha3_query", 1, SQLITE_UTF8, NULL, print_query, 0, 0) ||
           sqlite3_exec(db, script, print_row, NULL, NULL) || sqlite3_close(db);
}
"""

ZLIB_MAIN = """
#include <stdio.h>

int main(void) {
    char *text = NULL;
    size_t room;
    long length = getdelim(&text, &room, 0, stdin);
    uLongf packed_length = compressBound(length);
    Bytef *packed = malloc(packed_length);
    if (length < 0 || compress2(packed, &packed_length, (Bytef *)text, length, 9)) return 1;
    printf("%lu %lx\\n", packed_length, crc32(0, packed, packed_length));
}
"""


@dataclass(frozen=True)
class Program:
    name: str
    summary: str
    source: Source
    folder: str
    files: str
    """Their names in `folder`, less `.c`. A workload is one file, so it includes them all."""
    declaration: str
    before: str = ""
    after: str = ""


PROGRAMS = [
    Program(
        "lua",
        "Lua building, printing, parsing and evaluating expression trees.",
        Source(debian_source="lua5.4"),
        "src",
        "lzio lctype lopcodes lmem lundump ldump lstate lgc llex lcode lparser ldebug lfunc "
        "lobject ltm lstring ltable ldo lvm lapi lauxlib lbaselib lcorolib ldblib liolib lmathlib "
        "loadlib loslib lstrlib ltablib lutf8lib linit lua",
        f'args = ["{APPS}/trees.lua", "1"]\n',
        before="#define LUA_USE_LINUX\n#define LUA_CORE\n#define LUA_LIB\n",
    ),
    Program(
        "sqlite",
        "SQLite inserting 40,000 rows in memory, then indexing, joining and updating them.",
        Source(
            crate="libsqlite3-sys",
            version="0.30.1",
            sha256="2e99fb7a497b1e3339bc746195567ed8d3e24945ecd636e3619d20b9de9e9149",
        ),
        "sqlite3",
        "sqlite3",
        SQL_INPUT,
        after=SQLITE_MAIN,
    ),
    Program(
        "bzip2",
        "bzip2 compressing a SQL script.",
        Source(debian_source="bzip2"),
        ".",
        "blocksort huffman crctable randtable compress decompress bzlib",
        SQL_INPUT + 'args = ["-c"]\n',
        # The library has a static function of this name too.
        after='#define myfeof at_end\n#include "bzip2/bzip2.c"\n',
    ),
    Program(
        "zlib",
        "zlib compressing a SQL script.",
        Source(
            crate="libz-sys",
            version="1.1.20",
            sha256="d2d16453e800a8cf6dd2fc3eb4bc99b786a9b90c663b8559a5b1a041bf89e472",
        ),
        "src/zlib",
        "zutil adler32 deflate trees compress crc32",
        SQL_INPUT,
        before="#include <unistd.h>\n",
        after=ZLIB_MAIN,
    ),
]


def fetch(source: Source, tree: Path) -> str:
    with TemporaryDirectory() as downloads:
        places = (Path(downloads), tree, tree.with_suffix(".log"))
        if source.debian_source:
            return debian.fetch_source(source.debian_source, *places)
        return crates.fetch_crate(source, *places)


def write_workload(program: Program, suite: Path) -> None:
    origin = fetch(program.source, suite / program.name)
    includes = "".join(
        f'#include "{program.name}/{program.folder}/{file}.c"\n' for file in program.files.split()
    )
    (suite / f"{program.name}.c").write_text(program.before + includes + program.after, "utf-8")
    keys = f'summary = "{program.summary} From {origin}."\nsource = "{program.name}.c"\n'
    (suite / f"{program.name}.toml").write_text(keys + program.declaration, "utf-8")
    print(f"{program.name}: {origin}")


def main(suite: Path) -> None:
    suite.mkdir(parents=True)
    for program in PROGRAMS:
        write_workload(program, suite)


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-") or Path(sys.argv[1]).exists():
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
