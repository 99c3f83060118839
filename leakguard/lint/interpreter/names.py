"""Names: variables, imports, and the attributes of modules, classes and objects."""

import ast
import builtins
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from leakguard.lint.interpreter.state import State
from leakguard.lint.interpreter.values import NO_KEYWORDS, Frame, Node, Scope, Value, latest
from leakguard.lint.libraries.imports import CUSTOMARY, library_of, star_export

Defining = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Function:
    __slots__ = ("defaults", "kind", "owner", "scope")

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.defaults: dict[ast.expr, Value] = {}  # those evaluated so far
        self.owner: Value | None = None  # the class that defines it
        self.kind = ""  # "staticmethod", "classmethod" or "property"


class Class(NamedTuple):
    scope: Scope
    bases: Sequence[Value]
    fields: Sequence[str]
    lineage: list[Value]  # itself, then its bases, in the order that attributes are looked up


class Object(NamedTuple):
    attributes: Scope
    kind: Value | None  # its class, if the project defines it


class Module(NamedTuple):
    scope: Scope
    path: str


def lineage(kind: Value | None) -> Sequence[Value]:
    return () if kind is None else kind.data.lineage


def defined_in(classes: Sequence[Value], name: str) -> Value | None:
    for cls in classes:
        if cls.op == "class" and name in cls.data.scope:
            found: Value = cls.data.scope[name]
            return found
    return None


class Names(State, ABC):
    @abstractmethod
    def run(self, statements: Sequence[ast.stmt]) -> bool: ...

    @abstractmethod
    def call(self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value], node: Node) -> Value: ...

    @abstractmethod
    def define(self, node: Defining) -> Value | None: ...

    @contextmanager
    def at_top_level(self, frame: Frame) -> Iterator[None]:
        """Code that runs on import is part of no branch, loop or network of whatever first uses it."""
        saved = self.frame, self._journal, self.guard, self.cause, self.loops, self.network
        self.frame, self._journal, self.guard, self.cause, self.loops, self.network = frame, None, None, None, 0, None
        try:
            yield
        finally:
            self.frame, self._journal, self.guard, self.cause, self.loops, self.network = saved

    def lookup(self, name: str, node: Node) -> Value:
        scope: Scope | None = self.frame.scope
        while scope is not None:
            if value := scope.get(name) or (scope.stars and self._starred(scope, name, node)):
                return value if value.successor is None and value.op != "lazy" else self.current(value)
            scope = scope.parent
        return self.ref(f"builtins.{name}" if hasattr(builtins, name) else CUSTOMARY.get(name, f".{name}"), node)

    def current(self, value: Value) -> Value:
        if value.op == "lazy" and value.successor is None:
            value.successor = self.unknown(value.node)  # stands in while a cycle unwinds
            value.successor = self._load(value) or value.successor
        return value if value.successor is None else latest(value)

    def _load(self, lazy: Value) -> Value | None:
        """A project module is read, and a definition in it is made, only once something of it is used."""
        if isinstance(lazy.node, Defining) and lazy.data is None:
            with self.at_top_level(lazy.frame):
                return self.define(lazy.node)
        path, name = lazy.data
        module = self.module(path, lazy.node)
        return self.attribute(module, name, lazy.node) if name else module

    def bind(self, name: str, value: Value) -> None:
        scope = self.frame.scope
        if name in scope.outer:
            while scope.parent is not None and (scope is self.frame.scope or name not in scope):
                scope = scope.parent
        if name not in value.names and len(value.names) < 8:
            value.names += (name,)
        self.write(scope, name, value)

    def ref(self, dotted: str, node: Node) -> Value:
        value = Value("ref", node, self.frame, dotted.rpartition(".")[2], None, (), NO_KEYWORDS, dotted)
        value.lib = library_of(dotted)
        return value

    def imported(self, module: str, level: int, name: str, node: Node) -> Value:
        if path := self.modules.resolve(self.frame.source.path, module, level):
            return Value("lazy", node, self.frame, data=(path, name))
        return self.ref("." * level + ".".join(filter(None, (module, name))), node)

    def module(self, path: str, node: Node, name: str = "module") -> Value:
        if path not in self.loaded:
            scope = Scope()
            self.loaded[path] = Value("module", node, self.frame, data=Module(scope, path))
            if not os.path.isdir(path):
                source = self.modules.source(path)
                with self.at_top_level(Frame(source, scope)):
                    scope["__name__"] = self.const(name, node)
                    self.run(source.body)
        return self.loaded[path]

    def _starred(self, scope: Scope, name: str, node: Node) -> Value | None:
        stars, scope.stars = scope.stars, []  # modules may star-import each other
        try:
            for star in map(self.current, reversed(stars)):
                if star.op == "module":
                    if found := star.data.scope.get(name) or self._starred(star.data.scope, name, node):
                        return found
                elif star.op == "ref" and star_export(star.data, name):
                    return self.ref(f"{star.data}.{name}", node)
            return None
        finally:
            scope.stars = stars

    def attribute(self, base: Value, name: str, node: Node) -> Value:
        return self.known_attribute(base, name, node) or self.make("attr", node, name, base)

    def known_attribute(self, base: Value, name: str, node: Node) -> Value | None:
        op = base.op
        if op == "ref":
            return self.ref(f"{base.data}.{name}", node)
        if op == "object":
            if value := base.data.attributes.get(name):
                return self.current(value)
            if name == "__dict__":
                return self.make("dict", node, kwargs=dict(base.data.attributes))
            return self.inherited(lineage(base.data.kind), name, base, node)
        if op == "class":
            return self.inherited(lineage(base), name, base, node)
        if op == "module":
            return self._member(base.data, name, node)
        if op == "dict" and base.name == "namespace" and name in base.kwargs:
            return latest(base.kwargs[name])
        if op == "phi" and any(option.op in ("ref", "object", "class", "module", "dict") for option in base.args):
            return self.either((self.attribute(latest(o), name, node) for o in base.args if o.op != "const"), node)
        return None

    def _member(self, module: Module, name: str, node: Node) -> Value | None:
        value = module.scope.get(name) or self._starred(module.scope, name, node)
        if value is not None and not (value.op == "lazy" and value.data == (module.path, name)):
            return self.current(value)
        folder = module.path.removesuffix(os.sep + "__init__.py")
        inner = self.modules.resolve(os.path.join(folder, "__init__.py"), name, 1)
        return self.module(inner, node) if inner else None

    def inherited(self, classes: Sequence[Value], name: str, receiver: Value, node: Node) -> Value | None:
        found = defined_in(classes, name)
        if found is None or found.op != "func":
            return None if found is None else self.current(found)
        kind = found.data.kind
        if kind == "classmethod" and receiver.op == "object":
            receiver = receiver.data.kind
        elif kind == "staticmethod" or (receiver.op == "class" and kind != "classmethod"):
            return found
        if kind == "property":
            return self.call(found, (receiver,), {}, node)
        return Value("partial", node, self.frame, name, data=(found, (receiver,), {}))

    def new_object(self, kind: Value | None, node: Node, name: str = "") -> Value:
        return Value("object", node, self.frame, name, data=Object(Scope(), kind))
