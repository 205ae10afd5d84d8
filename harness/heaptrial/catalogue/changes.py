"""`SPEC@KEY=VALUE`: a recipe with one of its vars, switches or variables set to another value."""

import re
import shlex
from urllib.parse import quote, unquote

from heaptrial.catalogue.names import checked_variable, is_variable
from heaptrial.catalogue.recipe import Recipe, Variant
from heaptrial.errors import InputError
from heaptrial.text import one_line, suggestion

_LAST_CHANGE = re.compile(r"(?s)(.+)@([\w.+-]+)=([^@/]*)")


def with_changes(spec: str, changes: dict[str, str]) -> str:
    if odd := [key for key in changes if not re.fullmatch(r"[\w.+-]+", key)]:
        raise InputError(f"'{one_line(odd[0])}' cannot name a var or a variable")
    return spec + "".join(
        f"@{key}={quote(value, safe='=:,+', errors='surrogateescape')}"
        for key, value in changes.items()
    )


def split_changes(spec: str) -> tuple[str, dict[str, str]]:
    changes: dict[str, str] = {}
    while found := _LAST_CHANGE.fullmatch(spec):
        spec, changes = found[1], {found[2]: unquote(found[3])} | changes
    return spec, changes


def _changed(recipe: Recipe, key: str, value: str) -> Recipe:
    if "\0" in value:
        raise ValueError("expected no NUL")
    if key in recipe.vars:
        is_list = isinstance(recipe.vars[key], list)
        return recipe.with_variant(Variant(vars={key: shlex.split(value) if is_list else value}))
    if key in recipe.switches:
        if value not in ("on", "off"):
            raise ValueError("a switch is either on or off")
        return recipe.with_variant(Variant(switches={key: value == "on"}))
    if key in recipe.build_env:
        return recipe.model_copy(update={"build_env": recipe.build_env | {key: value}})
    # Any name could be a variable's, so only capitals tell one from a misspelt var.
    if key in recipe.env or (is_variable(key) and key.isupper()):
        return recipe.with_variant(Variant(env={checked_variable(key): value}))
    hint = suggestion(key, [*recipe.vars, *recipe.switches, *recipe.env, *recipe.build_env])
    raise ValueError(f"not one of the recipe's vars or switches, nor a variable in capitals{hint}")


def changed(recipe: Recipe, changes: dict[str, str]) -> Recipe:
    for key, value in changes.items():
        try:
            recipe = _changed(recipe, key, value)
        except ValueError as error:
            raise InputError(f"{key}={one_line(value, 60)}: {error}") from None
    return recipe
