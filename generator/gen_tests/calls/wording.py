"""Findings and records, in words."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

from gen_tests.base.wording import some
from gen_tests.calls import agreement, data, judge
from gen_tests.calls.absence import absent_ranks
from gen_tests.calls.entries import (
    NEW_GROUP,
    PROBE,
    RECV,
    RENDEZVOUS,
    SEND,
    Call,
    GroupName,
    Signature,
    Waiting,
    ranks_in,
)
from gen_tests.calls.judge import Finding, Progress
from gen_tests.calls.ledger import Issued, RankLog, World
from gen_tests.native.source_lines import lines_at
from gen_tests.protocol.findings import CallsReport, Disagreement, DisagreementKind, RankCalls, ShownCall

_PEER_WORDS = {SEND: "to", RECV: "from", "broadcast": "from", "scatter": "from", "reduce": "to", "gather": "to"}
_PEER_WORDS |= {PROBE: "from"}
_CALLS_IN_THE_OUTPUT = 4
FINISHED = "has finished"
_ENDED = "has ended"
_ELSEWHERE = "is in no recorded call"
_STARTED = "has started a call that waits for"


def describe(finding: Finding, world: World, progress: Mapping[int, Progress]) -> Disagreement:
    calls, first = finding.calls, finding.calls[0]
    cases = {issued.call.case for issued in calls}
    in_case = _in_case(first.call.case) if len(cases) == 1 else ""
    rows = {}
    for issued in calls:
        row = [*_what_and_where(issued.call)]
        row[-1] += "" if in_case else _in_case(issued.call.case)
        if finding.kind is DisagreementKind.DEADLOCK:
            which = "" if agreement.is_message(issued.call) else f" in {_which_call(issued, world)}"
            row.append(f"waits for {_ranks(absent_ranks(world, issued))}{which}")
        rows[issued] = tuple(row)
    grouped: dict[tuple[str, ...], list[int]] = {}
    for issued, cells in rows.items():
        grouped.setdefault(cells, []).append(issued.rank)
    suspects = finding.absent or _minority(grouped.values())
    for rank in finding.absent:
        grouped.setdefault(_absence(rank, finding, world, progress), []).append(rank)

    who = sorted({issued.rank for issued in calls})
    if finding.kind is DisagreementKind.MISMATCH:
        headline = f"the ranks disagree on {_which_call(first, world)}{in_case}"
    elif finding.kind is DisagreementKind.DEADLOCK:
        headline = f"deadlock: {_ranks(who)} {'wait for each other' if len(who) > 1 else 'waits for good'}{in_case}"
    elif finding.kind is DisagreementKind.UNRECEIVED:
        headline = f"nobody receives {_which_call(first, world)}{in_case}"
    else:
        waits = f"{_ranks(who)} {'waits' if len(who) == 1 else 'wait'} for {_ranks(finding.absent)}"
        has = "has" if len(finding.absent) == 1 else "have"
        why = "skipped the case" if finding.skipped_case else "finished"
        headline = f"{waits}, which {has} {why}, in {_which_call(first, world)}{in_case}"
    table = _table([(_ranks(ranks), *cells) for cells, ranks in sorted(grouped.items(), key=lambda item: item[1])])
    lines = [f"{headline}:", table]
    if first.call.signature.operation == NEW_GROUP:
        lines.append("Every rank must make every group, in the same order, also those that it is not in.")
    if finding.kind is DisagreementKind.DEADLOCK and any(each.call.signature.waiting == Waiting.HELD for each in calls):
        lines.append("Strict mode buffers no send and lets no collective call return early, just as MPI may choose to.")
    crossings = [issued.channel.first_crossing for issued in calls if issued.channel.first_crossing]
    if crossings and progress and first not in crossings[0]:
        lines.append(f"Before that, {crossing_text(crossings[0], world)}.")
    return Disagreement(finding.kind, "\n".join(lines), suspects)


def crossing_text(calls: Sequence[Issued], world: World) -> str:
    cases: dict[str, list[int]] = {}
    for issued in sorted(calls, key=lambda issued: issued.rank):
        cases.setdefault(f"{_place(issued.call)}{_in_case(issued.call.case)}", []).append(issued.rank)
    where = " and ".join(f"{_ranks(ranks)} at {place}" for place, ranks in cases.items())
    return f"{_which_call(calls[0], world)} was made in different cases: by {where}"


def _what_and_where(call: Call) -> tuple[str, str]:
    if not call.place.maker:
        return call_text(call), _place(call)
    function = f" in {call.place.function}" if _says_more(call) else ""
    return _with_arguments(call), f"{call.place.maker} {call.signature.operation},{function} at {_place(call)}"


def _absence(rank: int, finding: Finding, world: World, progress: Mapping[int, Progress]) -> tuple[str, ...]:
    if finding.skipped_case:
        return (f'skipped it: "{progress[rank].skipped[finding.skipped_case]}"',)
    log, channel = world.logs.get(rank), finding.calls[0].channel
    earlier = [issued.call for issued in log.recent if issued.channel is channel] if log else []
    if not earlier and log and log.recent and log.member.takes_leave:
        return (f"finished without this call; its last was {call_and_place(log.recent[-1].call)}",)
    if not earlier:
        return ("finished without this call",)
    last = earlier[-1]
    return (f"finished after call {last.number}, {call_and_place(last)}{_in_case(last.case)}",)


def describe_plans(progress: Mapping[int, Progress]) -> Disagreement:
    plans = {rank: each.plan for rank, each in sorted(progress.items()) if each.plan is not None}
    grouped: dict[str, list[int]] = {}
    if len({frozenset(plan) for plan in plans.values()}) == 1:
        position, cases = next((n, row) for n, row in enumerate(zip_longest(*plans.values()), 1) if len(set(row)) > 1)
        headline = f"the ranks have their cases in different orders; case {position} is"
        for rank, case in zip(plans, cases, strict=True):
            grouped.setdefault(case or "none", []).append(rank)
        advice = "Every rank must run the same cases in the same order: sort what comes from a set or a folder."
    else:
        headline = "the ranks have different cases"
        common = set.intersection(*map(set, plans.values()))
        for rank, plan in plans.items():
            own = [case for case in plan if case not in common]
            text = f"also {some(own, 3)}" if own else "only the cases that all ranks have"
            grouped.setdefault(text, []).append(rank)
        advice = "Every rank must run the same cases: keep the rank out of their names and parameters."
    table = _table([(_ranks(ranks), text) for text, ranks in grouped.items()])
    return Disagreement(DisagreementKind.CASES, f"{headline}:\n{table}\n{advice}", _minority(grouped.values()))


def last_calls(world: World, progress: Mapping[int, Progress], finding: Finding | None) -> tuple[RankCalls, ...]:
    shown = []
    for rank in range(world.size):
        log = world.logs.get(rank)
        if log is None:
            has_exited = rank in progress and progress[rank].has_exited
            shown.append(RankCalls(rank, _ENDED if has_exited else _ELSEWHERE, ()))
            continue
        marked = (
            [issued for issued in finding.calls if issued.rank == rank]
            if finding
            else (_waited_in(log) or _not_joined(world, log)) + log.last_errors[:1]
        )
        # Ranks go on after a mistake that the backend lets through, and it must stay in view.
        calls = sorted({*log.recent, *marked}, key=lambda issued: issued.call.serial)
        state = _state(world, log, progress.get(rank, Progress()))
        shown_calls = tuple(_shown(issued, issued in marked) for issued in calls)
        shown.append(RankCalls(rank, state, shown_calls, _absent_from(world, _waited_in(log))))
    return tuple(shown)


def located(report: CallsReport, places: Mapping[int, str]) -> CallsReport:
    """`places` say where each rank is. Source lines are looked up only now, since a passing test shows none."""
    ranks = [_at(places[each.rank], each) if each.rank in places else each for each in report.ranks]
    return replace(report, ranks=tuple(replace(each, calls=tuple(map(_in_the_source, each.calls))) for each in ranks))


def _in_the_source(call: ShownCall) -> ShownCall:
    file, line, address = _source_of(call.file, call.line, call.address)
    return replace(call, file=file, line=line, address=address)


def _source_of(file: str, line: int, address: int) -> tuple[str, int, int]:
    """Of inlined code, the innermost line that is not a system header's."""
    found = sorted(lines_at(file, address), key=lambda each: each.is_of_the_system) if address else []
    return (found[0].file, found[0].line, 0) if found else (file, line, address)


def _where(file: str, line: int, address: int) -> str:
    return os.path.basename(file) + (f"+{address:#x}" if address else f":{line}")


def _at(place: str, rank: RankCalls) -> RankCalls:
    if rank.state.startswith(_STARTED):
        return replace(rank, state=f"{rank.state}, and is at {place}")
    return replace(rank, state=f"is at {place}") if rank.state in (_ELSEWHERE, _ENDED) else rank


def in_one_line(disagreement: Disagreement) -> str:
    headline, *lines = disagreement.text.splitlines()
    return f"{headline} {'; '.join(' '.join(line.split()) for line in lines if line.startswith(' '))}"


def last_calls_text(ranks: Sequence[RankCalls]) -> str:
    parts = []
    for each in ranks:
        calls = [call for call in each.calls if call.marked or call in each.calls[-_CALLS_IN_THE_OUTPUT:]]
        rows = [
            (
                f"{'>' if call.marked else ' '} {call.number or '?'}",
                _list(call.group),
                call.text,
                place_of(call) + _in_case(call.case),
            )
            for call in calls
        ]
        ending = f"; its last calls:\n{_table(rows)}" if rows else ""
        parts.append(f"rank {each.rank} {each.state}{ending}")
    return "\n".join(parts)


def place_of(call: ShownCall) -> str:
    return _where(call.file, call.line, call.address)


def _shown(issued: Issued, marked: bool) -> ShownCall:
    call = issued.call
    key = "/".join(str(part) for part in (*call.group, *issued.channel.name[1:])) + f"#{call.number}"
    if issued.is_unsettled:
        key += f"/{call.serial}"
    group, place = ranks_in(call.group.members), call.place
    return ShownCall(key, call.number, group, call_text(call), place.file, place.line, call.case, marked, place.address)


def _waited_in(log: RankLog) -> list[Issued]:
    serials = {serial for wait in log.waits.values() for serial in wait.serials}
    return [issued for issued in {*log.recent, *log.open.values()} if issued.call.serial in serials]


def _not_joined(world: World, log: RankLog) -> list[Issued]:
    """Its oldest call that others have yet to make. It may be waiting for that one on a device, or in C++."""
    unfinished = (issued for issued in log.open.values() if not issued.is_done and not issued.has_raised)
    return list(islice((issued for issued in unfinished if absent_ranks(world, issued)), 1))


def _absent_from(world: World, calls: Iterable[Issued]) -> tuple[int, ...]:
    return tuple(sorted({rank for issued in calls for rank in absent_ranks(world, issued)}))


def _state(world: World, log: RankLog, progress: Progress) -> str:
    if log.last_errors:
        absent = _absent_from(world, log.last_errors)
        return f"got an error while it waited for {_ranks(absent)}" if absent else "got an error from a call"
    if progress.has_failed:
        return "has failed"
    if judge.has_finished(log, progress):
        return FINISHED
    if log.has_ended or progress.has_exited:
        return _ENDED
    if waited := _waited_in(log):
        absent = _absent_from(world, waited)
        return f"waits for {_ranks(absent)}" if absent else "is in a call"
    if started := _not_joined(world, log):
        return f"{_STARTED} {_ranks(absent_ranks(world, started[0]))}"
    return _ELSEWHERE


def call_text(call: Call) -> str:
    text = f"{call.place.maker} {_with_arguments(call)}".lstrip()
    return f"{text} in {call.place.function}" if _says_more(call) else text


def call_and_place(call: Call) -> str:
    return f"{call_text(call)} at {_place(call)}"


def number_of(call: Call) -> str:
    """For one who has no world to tell groups of the same members apart by."""
    noun = "message" if agreement.is_message(call) else "call"
    return f"{noun} {call.number} of group {_list(ranks_in(call.group.members))}"


def _says_more(call: Call) -> bool:
    return call.place.function.replace("_", "") not in ("", _name_of(call).replace("_", ""))


def _name_of(call: Call) -> str:
    return call.place.function if call.signature.waiting else call.signature.operation


def _with_arguments(call: Call) -> str:
    signature = call.signature
    arguments = []
    if signature.new_members:
        arguments.append(_list(ranks_in(signature.new_members)))
    if signature.sizes:
        arguments.append(f"{signature.dtype} tensors of {some(list(map(str, signature.sizes)), 6)} elements")
    elif signature.dtype or signature.shape is not None:
        arguments.append(signature.dtype + ("" if signature.shape is None else _list(signature.shape)))
    arguments += _data_in(signature)
    if signature.reduction:
        arguments.append(signature.reduction)
    if signature.operation in _PEER_WORDS:
        peer = "any rank" if signature.peer is None else f"rank {signature.peer}"
        arguments.append(f"{_PEER_WORDS[signature.operation]} {peer}")
    elif signature.peer is not None:
        arguments.append(f"root {signature.peer}")
    if signature.tag != 0:
        arguments.append("any tag" if signature.tag is None else f"tag {signature.tag}")
    return f"{_name_of(call)}({', '.join(arguments)})"


def _data_in(signature: Signature) -> list[str]:
    texts = [data.text_of(each) for each in (signature.sends, signature.receives) if each]
    return [f"sends {texts[0]}", f"receives {texts[1]}"] if len(set(texts)) > 1 else texts[:1]


def _which_call(issued: Issued, world: World) -> str:
    if world.address == RENDEZVOUS:
        return "the rendezvous"
    name = issued.channel.name
    if name.operation == NEW_GROUP:
        return f"call {issued.call.number} of new_group"
    group = group_text(name.group, world)
    if agreement.is_message(issued.call):
        return f"message {issued.call.number} from rank {name.sender} to rank {name.receiver} of {group}"
    return f"{name.operation or 'call'} {issued.call.number} of {group}"


def group_text(group: GroupName, world: World) -> str:
    """Groups with the same members are told apart by the order in which they were made."""
    namesakes = [*(name.group for name in world.channels if name.group.members == group.members), group]
    lineages = sorted(dict.fromkeys(each.lineage for each in namesakes), key=bool)  # by their first use
    number = group.order + lineages.index(group.lineage)
    has_namesakes = len(lineages) > 1 or any(each.order > 1 for each in namesakes)
    order = f" #{number}" if number and has_namesakes else ""
    return f"group {_list(ranks_in(group.members))}{order}{f' on {group.backend}' if group.backend else ''}"


def _minority(groups: Iterable[list[int]]) -> tuple[int, ...]:
    """The ranks outside the largest group, or all of them when there is no largest."""
    largest, *others = sorted(groups, key=len, reverse=True)
    if not others or len(others[0]) == len(largest):
        others.append(largest)
    return tuple(sorted({rank for group in others for rank in group}))


def _in_case(case: str) -> str:
    return f", in {case}" if case else ""


def _place(call: Call) -> str:
    return _where(*_source_of(call.place.file, call.place.line, call.place.address))


def _list(numbers: Iterable[int]) -> str:
    return f"[{', '.join(map(str, numbers))}]"


def _ranks(ranks: Sequence[int]) -> str:
    return f"rank{'s' if len(ranks) > 1 else ''} {', '.join(map(str, ranks))}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    """A row's last cell may run on under the columns that it does not have."""
    widths: dict[int, int] = {}
    for row in rows:
        for column, cell in enumerate(row[:-1]):
            widths[column] = max(widths.get(column, 0), len(cell))
    padded = ([*(cell.ljust(widths[column]) for column, cell in enumerate(row[:-1])), row[-1]] for row in rows)
    return "\n".join("  " + "  ".join(row) for row in padded)
