"""The interpreter's state: the current frame, the values made so far, and writes that a branch can take back."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from leakguard.lint.interpreter.values import NO_KEYWORDS, Definition, Frame, Node, Scope, Value, latest, options
from leakguard.lint.workspace.source import Source

MAX_OPTIONS = 24  # alternatives kept for one value
NOWHERE = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)


class Modules(Protocol):
    configs: Sequence[str]

    def resolve(self, importer: str, name: str, level: int = 0) -> str | None:
        """The project's file or folder that an import names."""

    def source(self, path: str) -> Source: ...

    def writers(self, name: str) -> list[str]:
        """The scripts that save a table under this file name."""

    def is_used(self, path: str, name: str) -> bool:
        """Whether another part of the file mentions this definition."""


class State:
    def __init__(self, modules: Modules, source: Source) -> None:
        self.modules = modules
        self.entry = source
        self.frame = Frame(source, Scope())
        self.values: list[Value] = []  # all but constants and definitions, in the order made
        self.loaded: dict[str, Value] = {}
        self.definitions: list[Value] = []
        self.objects: list[Value] = []
        self.called: Counter[Definition] = Counter()
        self.saved: dict[str, Value] = {}  # tables, by the name of their file
        self.scripts = {source.path}  # the files that are run to their end: this one, and those that save its tables
        self.guard: Value | None = None
        self.cause: Value | None = None
        self.loops = 0
        self.fuel = 0
        self.is_test = False  # unit tests call a library over and over, and are followed into it only a little
        self.network: Value | None = None  # the outermost network being applied
        self.expressions, self.statements = self.handlers(ast.expr), self.handlers(ast.stmt)
        self._journal: list[tuple[dict[str, Value], str, Value | None]] | None = None

    def handlers(self, kinds: type[ast.AST]) -> dict[type, Callable[[Any], Any]]:
        """The method for each kind of node that has one: `_Call` for `ast.Call`."""
        return {kind: found for kind in kinds.__subclasses__() if (found := getattr(self, f"_{kind.__name__}", None))}

    def make(
        self,
        op: str,
        node: Node,
        name: str = "",
        base: Value | None = None,
        args: Sequence[Value] = (),
        kwargs: Mapping[str, Value] = NO_KEYWORDS,
        data: Any = None,
    ) -> Value:
        value = Value(op, node, self.frame, name, base, args, kwargs, data)
        self.values.append(value)
        return value

    def const(self, data: object, node: Node, weak: bool = False) -> Value:
        value = Value("const", node, self.frame, "", None, (), NO_KEYWORDS, data)
        value.weak = weak
        return value

    def unknown(self, node: Node, name: str = "") -> Value:
        return self.make("param", node, name)

    def either(self, values: Iterable[Value], node: Node) -> Value:
        distinct: dict[object, Value] = {}
        if len(values := list(values)) == 1 and values[0].op != "phi":
            return values[0]
        for value in values:
            for option in options(value):
                distinct.setdefault((type(option.data), option.data) if option.op == "const" else option, option)
        found = list(distinct.values())
        if len(found) == 1:
            return found[0]
        return self.make("phi", node, args=found[-MAX_OPTIONS:]) if found else self.unknown(node)

    def write(self, table: dict[str, Value], key: str, value: Value) -> None:
        if self._journal is not None:
            self._journal.append((table, key, table.get(key)))
        table[key] = value

    def replace(self, old: Value, new: Value) -> None:
        """Record a change in place, which every alias of `old` sees."""
        old = latest(old)
        if old is not new and old.op not in ("const", "ref", "func", "class", "object", "module"):
            old.successor = new
            new.names = new.names or old.names

    def branch(self, paths: Iterable[Callable[[], bool]], node: Node, guard: Value | None = None) -> bool:
        """Run each path from the present state and join the results. A path returns whether it falls through."""
        outer, outer_guard, self.guard = self._journal, self.guard, guard or self.guard
        tables: dict[tuple[int, str], dict[str, Value]] = {}
        outcomes, survivors = [], 0
        try:
            for path in paths:
                journal = self._journal = []
                alive = path()
                written = {(id(table), key): table[key] for table, key, _ in journal}
                for table, key, old in reversed(journal):
                    tables[id(table), key] = table
                    if old is None:
                        del table[key]
                    else:
                        table[key] = old
                survivors += alive
                outcomes.append((alive, written))
        finally:
            self._journal, self.guard = outer, outer_guard
        for slot, table in tables.items():
            local = table is self.frame.scope and survivors  # a path that returned still changed its objects
            ends = (written.get(slot) or table.get(slot[1]) for alive, written in outcomes if alive or not local)
            if values := [latest(end) for end in ends if end is not None]:
                joined = self.either(values, node)
                joined.names = joined.names or (slot[1],)
                self.write(table, slot[1], joined)
        return survivors > 0
