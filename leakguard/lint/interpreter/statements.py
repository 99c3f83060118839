"""Statements: each runs once, both ways where a condition is undecided."""

import ast
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from leakguard.lint.interpreter.expressions import MAX_ITEMS, Expressions, truth
from leakguard.lint.interpreter.names import Class, Defining
from leakguard.lint.interpreter.values import Frame, Node, Scope, Value, constant, latest, options, reach
from leakguard.lint.libraries.imports import OFFERED, STACKED

MAX_UNROLLED = 16
_ACCESSORS = ("loc", "iloc", "at", "iat", "ix", "values")


class Statements(Expressions):
    def run(self, statements: Sequence[ast.stmt]) -> bool:
        """Run a block, and return whether control can reach its end."""
        for statement in statements:
            self.fuel -= 1
            method = self.statements.get(type(statement))
            if method is not None and method(statement) is False:
                return False
        return True

    def _Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.evaluate(node.value)

    def _Assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        if node.value is None:
            return
        value = self.evaluate(node.value)
        if self.frame.function is None and value.node is node.value:
            for setting in (value, *value.kwargs.values()) if value.op == "dict" else (value,):
                setting.weak = setting.op == "const" and isinstance(setting.data, str)
        for target in node.targets if isinstance(node, ast.Assign) else (node.target,):
            self.assign(target, value)

    _AnnAssign = _Assign

    def _AugAssign(self, node: ast.AugAssign) -> None:
        old, change = self.evaluate(node.target), self.evaluate(node.value)
        if self.loops and old.op == "const" and not isinstance(old.data, str):
            old = self.unknown(node, "counter")
        value = self.operate(type(node.op).__name__, (old, change), node)
        if value.op == "list" and self.loops:
            value.data = True
        self.assign(node.target, value)

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            starred = next((n for n, part in enumerate(target.elts) if isinstance(part, ast.Starred)), len(target.elts))
            alike = value.op == "list" and value.data and value.args and value.name == "list"  # from a comprehension
            parts = [
                self.either(map(latest, value.args), part)
                if alike
                else self.index(value, self.const(n if n < starred else n - len(target.elts), target), part)
                for n, part in enumerate(target.elts)
            ]
            for part, item in zip(target.elts, parts, strict=True):
                if item.op == "index" and item.node is part:
                    item.name = "unpacked"
                self.assign(part, item)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, self.make("list", target, "list", args=(value,), data=True))
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.evaluate(target.value), target.attr, value, target)
        elif isinstance(target, ast.Subscript):
            self.store(self.evaluate(target.value), self.evaluate(target.slice), value, target)

    def set_attribute(self, base: Value, name: str, value: Value, node: Node) -> None:
        value.names += (name,) * (name not in value.names)
        for option in options(base):
            if option.op in ("object", "class", "module"):
                self.write(option.data[0], name, value)
            elif name == "columns":
                self.replace(option, self.make("call", node, "set_axis", latest(option)))
            elif name != "index" and (option.op in ("param", "dict") or option.name.startswith("read_")):
                self.store(option, self.const(name, node), value, node)

    def store(self, base: Value, key: Value, value: Value, node: Node) -> None:
        """`base[key] = value`, which also changes whatever `base` is a view of."""
        if base.op == "attr" and base.name in _ACCESSORS and base.base is not None:
            base = base.base
        base = latest(base)
        if base.op == "dict":
            known = {str(key.data): value} if key.op == "const" else {}
            rest = base.args if known else (*base.args[-MAX_UNROLLED:], value)
            if len(base.kwargs) < MAX_ITEMS:
                self.replace(base, self.make("dict", node, base.name, args=rest, kwargs={**base.kwargs, **known}))
            return
        changed = self.make("store", node, base=base, args=(key, value))
        self.change(base, changed, node)

    def change(self, old: Value, new: Value, node: Node) -> None:
        """Change a value in place. An unnamed column or row changes inside its table."""
        if old.op == "index" and not old.names and old.base is not None:
            self.store(old.base, old.args[0], new, node)
        else:
            self.replace(old, new)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript) and (base := self.evaluate(target.value)).op not in ("dict", "list"):
                self.replace(
                    base, self.make("call", target, "drop", base, kwargs={"columns": self.evaluate(target.slice)})
                )

    def _Return(self, node: ast.Return) -> bool:
        if node.value is not None:
            self.frame.returns.append(self.evaluate(node.value))
        return False

    def _Raise(self, node: ast.Raise) -> bool:
        return self.frame.function is None  # a notebook goes on after a cell that raised

    def _Continue(self, node: ast.Continue | ast.Break) -> None:
        """Ignored: what such a path wrote still counts after the loop."""

    def _If(self, node: ast.If) -> bool:
        blocks: list[Sequence[ast.stmt]] = []
        guard, link = None, node
        if not node.orelse and all(isinstance(statement, ast.Raise) for statement in node.body):
            return True
        while True:  # a long chain of elif, without recursion
            test = self.evaluate(link.test)
            holds = None if self._is_a_menu(node, link) else truth(test)
            if holds is not False:
                blocks.append(link.body)
                guard = guard or (None if holds else test)
            if holds:
                break
            if len(link.orelse) != 1 or not isinstance(link.orelse[0], ast.If):
                blocks.append(link.orelse)
                break
            link = link.orelse[0]
        if len(blocks) == 1:
            with self.caused_by(test):
                return self.run(blocks[0])
        return self.branch([partial(self.run, block) for block in blocks], node, guard)

    def _is_a_menu(self, node: ast.If, link: ast.If) -> bool:
        """`if kind == "bilstm"`: a model offered by name is one word away from being used, whoever picks another."""
        compared = link.test.comparators[0] if isinstance(link.test, ast.Compare) else None
        if not (isinstance(compared, ast.Constant) and isinstance(compared.value, str)) or compared.value == "__main__":
            return False
        return self._writes(OFFERED, node.lineno, node.end_lineno or 0)

    def _writes(self, pattern: str, after: int, last: int) -> bool:
        source = self.frame.source
        return source.shows(pattern) and bool(re.search(pattern, "\n".join(source.lines[after:last])))

    def _Match(self, node: ast.Match) -> bool:
        subject, blocks = self.evaluate(node.subject), []
        for case in node.cases:
            wanted = self.evaluate(case.pattern.value) if isinstance(case.pattern, ast.MatchValue) else None
            holds = truth(self.operate("Eq", (subject, wanted), node)) if wanted else None
            if holds is not False:
                blocks.append(case.body)
            if holds and not case.guard:
                break
        else:
            blocks.append([])
        return self.branch([partial(self.run, block) for block in blocks], node)

    def _Try(self, node: ast.Try | ast.TryStar) -> bool:
        blocks = [[*node.body, *node.orelse], *(handler.body for handler in node.handlers)]
        if all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body):
            for block in reversed(blocks):  # the first spelling of an import wins
                self.run(block)
            return True
        alive = self.branch([partial(self.run, block) for block in blocks], node)
        return self.run(node.finalbody) and alive

    _TryStar = _Try

    def _With(self, node: ast.With | ast.AsyncWith) -> bool:
        for item in node.items:
            value = self.evaluate(item.context_expr)
            if item.optional_vars:
                self.assign(item.optional_vars, value)
        return self.run(node.body)

    _AsyncWith = _With

    def _For(self, node: ast.For | ast.AsyncFor) -> None:
        layered = self._writes(STACKED, node.lineno, min(node.end_lineno or 0, node.lineno + 40))
        iterable = self.evaluate(node.iter)
        items, exact = self.iterate(self._counted(iterable, node) if layered else iterable, node.iter)
        plain = all(item.op == "const" for item in items) and not (
            layered or any(isinstance(i.data, str) for i in items)
        )
        if len(items) > 1 and (plain or len(items) > MAX_UNROLLED or self.fuel < 0 or self.loops > 2):
            items, exact = [self.either(items, node.iter)], False
        self.loops += not exact
        self.fuel -= 50 * (len(items) - 1)
        for item in items:
            self.assign(node.target, item)
            self.run(node.body)
        if (
            not exact
            and self.loops == 1
            and any(_tests_for_none(each) or self._picks_its_input(each) for each in node.body)
        ):
            self.run(node.body)  # the first pass only starts what later passes add to
        self.loops -= not exact
        self.run(node.orelse)

    _AsyncFor = _For

    def _picks_its_input(self, statement: ast.stmt) -> bool:
        """As a decoder does that feeds on its own output or on the truth."""
        return self.network is not None and isinstance(getattr(statement, "value", statement), ast.If | ast.IfExp)

    def _counted(self, iterable: Value, node: Node) -> Value:
        """A short constant `range` as a list, so that the layers of a stack can be told apart."""
        bounds: list[Any] = [constant(bound) for bound in iterable.args] if iterable.is_call("range") else []
        if 0 < len(bounds) < 3 and all(type(bound) is int for bound in bounds) and 0 < len(range(*bounds)) <= 8:
            return self.make("list", node, "list", args=[self.const(n, node) for n in range(*bounds)])
        return iterable

    def _While(self, node: ast.While) -> None:
        self.loops += 1
        for name in {n.target.id for n in node.body if isinstance(n, ast.AugAssign) and isinstance(n.target, ast.Name)}:
            if self.lookup(name, node).op == "const":
                self.bind(name, self.unknown(node, "counter"))
        self.evaluate(node.test)
        self.run(node.body)
        self.loops -= 1

    def _Global(self, node: ast.Global | ast.Nonlocal) -> None:
        self.frame.scope.outer += tuple(node.names)

    _Nonlocal = _Global

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            self.write(self.frame.scope, alias.asname or module, self.imported(module, 0, "", node))

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            value = self.imported(node.module or "", node.level, alias.name.strip("*"), node)
            if alias.name == "*":
                self.frame.scope.stars.append(value)
            else:
                self.write(self.frame.scope, alias.asname or alias.name, value)

    def _FunctionDef(self, node: Defining) -> None:
        """Most definitions in an imported file are never used, so each waits until it is."""
        waits = self.frame.source is not self.entry and self.frame.scope.parent is None
        if waits:
            self.write(self.frame.scope, node.name, Value("lazy", node, self.frame))
        elif (defined := self.define(node)) is not None:
            self.write(self.frame.scope, node.name, defined)
            self.definitions.append(defined)

    _AsyncFunctionDef = _ClassDef = _FunctionDef

    def define(self, node: Defining) -> Value | None:
        if isinstance(node, ast.ClassDef):
            return self._class(node)
        function = self.function(node, node.name)
        for decorator in node.decorator_list:
            name = getattr(decorator, "id", None) or getattr(decorator, "attr", "")
            if name in ("setter", "overload"):
                return None
            if name in ("staticmethod", "classmethod", "property", "cached_property"):
                function.data.kind = name.removeprefix("cached_")
        return function

    def _class(self, node: ast.ClassDef) -> Value:
        outer, scope = self.frame, Scope(self.frame.scope)
        bases = [option for base in node.bases for option in options(self.evaluate(base))]
        fields = [s.target.id for s in node.body if isinstance(s, ast.AnnAssign) and isinstance(s.target, ast.Name)]
        cls = Value("class", node, outer, node.name, data=Class(scope, bases, fields, []))
        cls.data.lineage.extend(reach((cls,), lambda each: each.data.bases if each.op == "class" else ()))
        self.frame, before = Frame(outer.source, scope), len(self.definitions)
        self.frame.root = outer.root
        try:
            self.run(node.body)
        finally:
            self.frame = outer
        for member in self.definitions[before:]:
            if member.op == "func" and member.data.scope is scope:
                member.data.scope, member.data.owner = outer.scope, cls
        return cls


def _tests_for_none(statement: ast.stmt) -> bool:
    test = statement.test if isinstance(statement, ast.If) and statement.orelse else None
    return isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is | ast.IsNot)
