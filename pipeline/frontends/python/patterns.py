"""`match`"""

import ast
from collections.abc import Sequence

from ...core.errors import CompileError
from .calls import call
from .conditions import decide, test
from .flow import Label
from .iteration import collect
from .objects import attribute
from .operators import compare, identical, truth
from .stage import Stage, rule
from .targets import around_star, assign_name
from .values import Either, List, Value, python_type

_MATCH_THEMSELVES = (bool, int, float, str, bytes, tuple, list)

Bindings = dict[str, Value]


@rule(ast.Match)
def _match(s: Stage, node: ast.Match) -> None:
    flow, done, key = s.flow, s.flow.label(), object()
    # As a variable, it is narrowed by the cases that it has missed.
    flow.variables[key] = s.evaluate(node.subject)
    for case in node.cases:
        subject, miss = flow.read(key, "the subject"), flow.label()
        s.move_to(case.pattern)
        if (bindings := _try(s, case.pattern, subject, miss)) is not None:
            for name, value in bindings.items():
                assign_name(s, name, value)
            if case.guard:
                test(s, case.guard, hit := flow.label(), miss)
                flow.resume(hit)
            s.execute(case.body)
            flow.goto(done)
        if not flow.resume(miss):
            break
    if flow.resume(done):
        flow.variables.take(key)


def _try(s: Stage, pattern: ast.pattern, subject: Value, miss: Label) -> Bindings | None:
    """Go to `miss` unless it matches. None if it never can."""
    match pattern:
        case ast.MatchValue():
            return _only_if(s, truth(s, compare(s, "eq", subject, s.evaluate(pattern.value))), miss)
        case ast.MatchSingleton():
            decide(s, subject, lambda one: identical(s, one, pattern.value), hit := s.flow.label(), miss)
            return {} if s.flow.resume(hit) else None
        case ast.MatchAs() | ast.MatchStar():
            inner = getattr(pattern, "pattern", None)
            bindings = _try(s, inner, subject, miss) if inner else {}
            return bindings if bindings is None or not pattern.name else bindings | {pattern.name: subject}
        case ast.MatchOr():
            return _any(s, pattern.patterns, subject, miss)
        case _ if isinstance(subject, Either):
            return _each_alternative(s, pattern, subject, miss)
        case ast.MatchSequence():
            return _sequence(s, pattern.patterns, subject, miss)
        case ast.MatchClass():
            return _instance(s, pattern, subject, miss)
    raise CompileError("a kernel has no mappings to match", remedy="Match a tuple or a dataclass.")


def _only_if(s: Stage, condition: Value, miss: Label) -> Bindings | None:
    s.flow.branch(condition, hit := s.flow.label(), miss)
    return {} if s.flow.resume(hit) else None


def _all(s: Stage, patterns: Sequence[ast.pattern], subjects: Sequence[Value], miss: Label) -> Bindings | None:
    bindings: Bindings = {}
    for pattern, subject in zip(patterns, subjects, strict=True):
        if (more := _try(s, pattern, subject, miss)) is None:
            return None
        bindings |= more
    return bindings


class _Meeting:
    """Gathers the ways in which a pattern can match, which all bind the same names."""

    def __init__(self, s: Stage) -> None:
        self.flow, self.label = s.flow, s.flow.label()
        self.names: list[str] | None = None

    def arrive(self, bindings: Bindings | None) -> None:
        if bindings is not None:
            self.names = sorted(bindings)
            self.flow.give(self.label, tuple(bindings[name] for name in self.names))

    def leave(self) -> Bindings | None:
        if self.names is None:
            return None
        return dict(zip(self.names, self.flow.result(self.label, "what this pattern binds"), strict=True))


def _any(s: Stage, patterns: Sequence[ast.pattern], subject: Value, miss: Label) -> Bindings | None:
    meeting = _Meeting(s)
    for pattern in patterns:
        meeting.arrive(_try(s, pattern, subject, following := s.flow.label()))
        if not s.flow.resume(following):
            break
    s.flow.goto(miss)
    return meeting.leave()


def _each_alternative(s: Stage, pattern: ast.pattern, subject: Either, miss: Label) -> Bindings | None:
    meeting = _Meeting(s)
    for alternative in s.flow.cases(subject):
        meeting.arrive(_try(s, pattern, alternative, miss))
    return meeting.leave()


def _sequence(s: Stage, patterns: Sequence[ast.pattern], subject: Value, miss: Label) -> Bindings | None:
    star = next((place for place, one in enumerate(patterns) if isinstance(one, ast.MatchStar)), None)
    if isinstance(subject, tuple | List | range):
        items = collect(s, subject)
        if star is not None and len(items) >= len(patterns) - 1:
            return _all(s, patterns, around_star(s, items, len(patterns), star), miss)
        if len(items) == len(patterns):
            return _all(s, patterns, items, miss)
    return _only_if(s, False, miss)


def _instance(s: Stage, pattern: ast.MatchClass, subject: Value, miss: Label) -> Bindings | None:
    cls = s.evaluate(pattern.cls)
    if not call(s, isinstance, subject, cls):
        return _only_if(s, False, miss)
    names = getattr(cls, "__match_args__", ())[: len(pattern.patterns)]
    parts = [attribute(s, subject, name) for name in names]
    if not parts and len(pattern.patterns) == 1 and issubclass(python_type(subject), _MATCH_THEMSELVES):
        parts = [subject]
    if len(parts) != len(pattern.patterns):
        raise CompileError(f"{cls.__name__}() takes {len(parts)} patterns by position", remedy="Correct the pattern.")
    parts += [attribute(s, subject, name) for name in pattern.kwd_attrs]
    return _all(s, [*pattern.patterns, *pattern.kwd_patterns], parts, miss)
