"""One line of a sequence as C statements, with the check that an observation calls for."""

from dataclasses import dataclass

from heaptrial.model.calls import (
    ALIGNING,
    MULTIPLYING,
    OPERATORS,
    RELEASING,
    RESIZING,
    Breach,
    Call,
    Departure,
    Goal,
    Observation,
)

_WRAP = 1 << 64
_FAILS = "if ({}) broken();"

# When the answer to the line where it was seen is the wrong one.
_WRONG: dict[Goal, str] = {
    Breach.NOT_ZEROED: "!is_zero({p}, {bytes})",
    Breach.MISALIGNED: "{bytes} >= {least} && (uintptr_t){p} % {value}",
    Breach.IMPOSSIBLE_SERVED: "{p}",
    Breach.REFUSED: "!{p}",
    Breach.ERRNO_NOT_ENOMEM: "!{p} && errno != ENOMEM",
    Breach.ERRNO_CLEARED: "errno == 0",
    Breach.WRONG_ERROR: "code == {value}",
    Breach.OUT_PARAMETER_CHANGED: "code && out && out != &code",
    Breach.NEW_NULL: "!{p} && !code",
    Departure.ZERO_SIZE_NULL: "{bytes} == 0 && !{p}",
    Departure.RESIZE_TO_ZERO_BLOCK: "{bytes} == 0 && {p}",
    Departure.ODD_SIZE_REFUSED: "!{p}",
    Departure.WEAK_ALIGNMENT: "(uintptr_t){p} % {value}",
    Departure.FREE_SETS_ERRNO: "errno != EDOM",
    Departure.SUCCESS_SETS_ERRNO: "{p} && errno != EDOM",
    Departure.FAILURE_KEEPS_ERRNO: "!{p} && errno == EDOM",
    Departure.NULL_STORED: "code && !out",
    Departure.LARGE_REFUSED: "!{p}",
    Departure.ALIGNMENT_REFUSED: "!{p}",
}
_WITHOUT_BLOCK = {
    "malloc_trim": "malloc_trim({size});",
    "mallopt": "mallopt({parameter}, {size});",
    "mallinfo": "mallinfo();",
    "mallinfo2": "mallinfo2();",
    "malloc_info": "malloc_info(0, stderr);",
    "malloc_stats": "malloc_stats();",
}


def number(value: int) -> str:
    if value >= _WRAP - (1 << 32):
        return "SIZE_MAX" if value == _WRAP - 1 else f"(SIZE_MAX - {_WRAP - 1 - value})"
    return f"{value:#x}ul" if value >= 1 << 31 else str(value)


def progression(start: int, step: int, counter: str) -> str:
    if not step:
        return number(start)
    sign, step = ("-", _WRAP - step) if step >= _WRAP // 2 else ("+", step)
    term = counter if step == 1 else f"{counter} * {number(step)}"
    return f"({number(start)} {sign} {term})" if start or sign == "-" else term


def bare(expression: str) -> str:
    """For use as a whole argument or index."""
    return expression[1:-1] if expression.startswith("(") else expression


def _operator(op: str, *arguments: str) -> str:
    name = op.partition("_")[0] + ("[]" if "array" in op else "")
    return f"operator {name}({', '.join([*arguments, *['std::nothrow'] * ('nothrow' in op)])})"


@dataclass(frozen=True)
class Lines:
    """`b[k]` is a block, `n[k]` its size, and `usable[k]` how much of it the program may use."""

    observation: Observation
    calls: list[Call]
    """The observation's, in compact slots."""

    @property
    def touches(self) -> bool:
        return any(call.op == "touch" for call in self.calls)

    @property
    def extent(self) -> str:
        return "usable" if any(call.op == "malloc_usable_size" for call in self.calls) else "n"

    @property
    def _keeps_sizes(self) -> bool:
        needs_size = (c.op == "malloc_usable_size" or "sized" in c.op for c in self.calls)
        return self.touches or self.observation.goal is Breach.OVERLAP or any(needs_size)

    def intact(self, k: str) -> list[str]:
        if self.touches and self.observation.goal in (Breach.CONTENTS_CHANGED, Breach.INACCESSIBLE):
            return [_FAILS.format(f"!holds(b[{k}], {self.extent}[{k}], {k})")]
        return []

    def _placed(self, k: str) -> list[str]:
        overlap = [_FAILS.format(f"overlaps({k})")] * (self.observation.goal is Breach.OVERLAP)
        return overlap + [f"fill(b[{k}], {self.extent}[{k}], {k});"] * self.touches

    def _sized(self, k: str, size: str) -> list[str]:
        names = dict.fromkeys([self.extent, "n"]) if self._keeps_sizes else {}
        return ["".join(f"{name}[{k}] = " for name in names) + f"{size};"] * bool(names)

    def _checked(self, at: int, made: list[str], pointer: str, size: str) -> list[str]:
        seen, call = self.observation, self.calls[at]
        if at != seen.at or seen.goal not in _WRONG:
            return made
        least = seen.value if call.op not in ALIGNING and seen.value <= 16 else 1
        wrong = _WRONG[seen.goal].format(
            p=pointer, bytes=size, value=number(seen.value), least=least
        )
        if seen.goal is Breach.MISALIGNED and not call.step:
            wrong = wrong.partition(" && ")[2]
        elif seen.goal is Breach.WRONG_ERROR and not seen.value and _is_valid_alignment(call.extra):
            wrong = f"!code && !{pointer}"
        elif seen.goal is Breach.REFUSED and call.step and call.op not in OPERATORS:
            wrong = f"{size} != 0 && {wrong}"
        return ["errno = EDOM;"] * ("errno" in wrong) + made + [_FAILS.format(wrong)]

    def _allocation(self, at: int, k: str, size: str, total: str) -> list[str]:
        call = self.calls[at]
        op, extra = call.op, number(call.extra)
        if op in OPERATORS:
            alignment = [f"std::align_val_t({extra})"] * (op in ALIGNING)
            made = f"b[{k}] = {_operator(op, size, *alignment)};"
            if "nothrow" not in op:
                thrown = f"catch (std::bad_alloc &) {{ code = 1, b[{k}] = NULL; }}"
                made = f"try {{ code = 0, {made} }} {thrown}"
        elif op == "posix_memalign":
            made = f"out = &code, code = posix_memalign(&out, {extra}, {size}); "
            made += f"b[{k}] = code || out == &code ? NULL : out;"
        else:
            made = f"b[{k}] = {op}({', '.join([*[extra] * (op in ALIGNING | MULTIPLYING), size])});"
        kept = (
            f"({total} + getpagesize() - 1) & -(size_t)getpagesize()" if op == "pvalloc" else total
        )
        return (
            self._checked(at, [made], f"b[{k}]", total)
            + self._sized(k, bare(kept) if kept == total else kept)
            + self._placed(k)
        )

    def _resize(self, at: int, k: str, size: str, total: str) -> list[str]:
        call = self.calls[at]
        arguments = [f"b[{k}]", *[number(call.extra)] * (call.op in MULTIPLYING), size]
        before, after = self.intact(k), []
        if self.touches:
            before += [
                f"kept = n[{k}] < {total} ? n[{k}] : {bare(total)};",
                f"fill(b[{k}], kept, {k});",
            ]
            if self.observation.goal is Breach.CONTENTS_LOST:
                after = [_FAILS.format(f"b[{k}] && !holds(p, kept, {k})")]
        made = self._checked(at, [f"p = {call.op}({', '.join(arguments)});"], "p", total)
        update = " ".join([f"b[{k}] = p;", *self._sized(k, bare(total))])
        if call.step:
            update = f"if (p || {total} == 0) {{ {update} }}"
        elif call.bytes:
            update = f"if (p) {{ {update} }}"
        return before + made + after + self.intact_after_failure(k) + [update] + self._placed(k)

    def intact_after_failure(self, k: str) -> list[str]:
        return [check.replace("if (", "if (!p && kept && ", 1) for check in self.intact(k)]

    def _alignment_of(self, at: int) -> str:
        release = self.calls[at]
        origins = (
            call.extra
            for call in self.calls
            if call.op in ALIGNING
            and call.slot <= release.last_slot
            and release.slot <= call.last_slot
        )
        return number(next(origins, 16))

    def _release(self, at: int, k: str) -> list[str]:
        op, block, alignment = self.calls[at].op, f"b[{k}]", self._alignment_of(at)
        size = [f"n[{k}]"] * ("sized" in op)
        if op in OPERATORS:
            made = _operator(
                op, block, *size, *[f"std::align_val_t({alignment})"] * ("aligned" in op)
            )
        elif size:
            arguments = ", ".join([block, *[alignment] * ("aligned" in op), *size])
            made = f"{op} ? {op}({arguments}) : free({block})"
        else:
            made = f"free({block})"
        return [
            *self.intact(k),
            *self._checked(at, [f"{made};"], block, ""),
            f"{block} = NULL;",
            *self._sized(k, "0"),
        ]

    def _measure(self, k: str) -> list[str]:
        short = [_FAILS.format(f"b[{k}] && usable[{k}] < n[{k}]")]
        checks = short * (self.observation.goal is Breach.USABLE_SIZE_SHORT)
        return [
            *self.intact(k),
            f"usable[{k}] = malloc_usable_size(b[{k}]);",
            *checks,
            *self._placed(k),
        ]

    def statements(self, at: int) -> list[str]:
        """For one of the line's calls: the `i`th, if it has several."""
        call = self.calls[at]
        k = bare(progression(call.slot, call.stride, "i"))
        size = progression(call.size, call.step, "i")
        if call.op in _WITHOUT_BLOCK:
            parameter = call.extra - _WRAP if call.extra >= _WRAP // 2 else call.extra
            return [_WITHOUT_BLOCK[call.op].format(size=size, parameter=parameter)]
        if call.op in RELEASING:
            return self._release(at, k)
        if call.op == "malloc_usable_size":
            return self._measure(k)
        total = size
        if call.op in MULTIPLYING:
            total = progression(min(call.bytes, _WRAP - 1), call.step * call.extra % _WRAP, "i")
        return (self._resize if call.op in RESIZING else self._allocation)(at, k, bare(size), total)


def _is_valid_alignment(alignment: int) -> bool:
    return alignment >= 8 and alignment.bit_count() == 1
