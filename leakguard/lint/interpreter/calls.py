"""Calls: the project's own functions are followed inside; a library's become nodes of the graph."""

import ast
from abc import abstractmethod
from collections.abc import Mapping, Sequence

from leakguard.lint.interpreter.names import defined_in, lineage
from leakguard.lint.interpreter.statements import Statements
from leakguard.lint.interpreter.values import Definition, Frame, Node, Scope, Value, latest, options
from leakguard.lint.libraries.imports import COPIED

MAX_DEPTH = 32  # calls followed inside one another
MAX_DEPTH_ON_IMPORT = 2  # the same, from the top level of an imported file, which is also run by itself
MAX_REPEATS = 40  # times that one function is followed in one program
MAX_REPEATS_UNCALLED = 2  # the same for an imported one, from code that nothing calls
FORWARD = ("forward", "call", "__call__")
BASE, LAYERS, ITEM, APPLIED = "<base>", "<layers>", "<item>", "<applied>"  # attributes that no program can name

Arguments = Sequence[Value]
Keywords = Mapping[str, Value]


def definition(value: Value) -> Definition:
    return value.frame.source.path, value.node.lineno


def method_of(instance: Value, *names: str) -> Value | None:
    for name in names:
        if found := defined_in(lineage(instance.data.kind), name):
            return found
    return None


def is_network(instance: Value) -> bool:
    return instance.op == "object" and (
        LAYERS in instance.data.attributes or bool(method_of(instance, "forward", "call"))
    )


class Calls(Statements):
    @abstractmethod
    def library_call(self, callee: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value: ...

    @abstractmethod
    def method_call(self, base: Value, name: str, args: Arguments, kwargs: Keywords, node: Node) -> Value: ...

    @abstractmethod
    def apply(self, callee: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value: ...

    @abstractmethod
    def given_by_decorator(self, function: Value) -> Value | None:
        """The argument that a decorator passes to a function which is called without one."""

    def _Call(self, node: ast.Call) -> Value:
        target = node.func
        base = self.evaluate(target.value if isinstance(target, ast.Attribute) else target)
        args, _ = self.sequence(node.args)
        kwargs: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg:
                kwargs[keyword.arg] = value
            else:
                kwargs |= self._unpacked(value, node)
        if isinstance(target, ast.Attribute):
            return self.call_attribute(base, target.attr, args, kwargs, node)
        return self.call(base, args, kwargs, node)

    def _unpacked(self, value: Value, node: Node) -> dict[str, Value]:
        """The keywords in `**value`. What cannot be known stands under the key "**"."""
        found: dict[str, list[Value]] = {}
        for option in map(latest, options(value)):
            for key, item in option.kwargs.items() if option.op == "dict" else (("**", option),):
                found.setdefault(key, []).append(latest(item))
        return {key: self.either(items, node) for key, items in found.items()}

    def call_attribute(self, base: Value, name: str, args: Arguments, kwargs: Keywords, node: Node) -> Value:
        if base.op == "phi" and any(
            option.op in ("object", "module", "class", "ref", "list", "dict") for option in base.args
        ):
            receivers = [latest(option) for option in base.args if option.op != "const"]
            return self.either([self.call_attribute(each, name, args, kwargs, node) for each in receivers], node)
        if base.is_call("super") and base.data:
            return self._call_super(base.data[0], base.data[1], name, args, kwargs, node)
        if name == "__init__" and base.op == "ref" and args and args[0].op == "object":
            return self._initialise(args[0], base, args[1:], kwargs, node)
        callee = self.known_attribute(base, name, node)
        return self.call(callee, args, kwargs, node) if callee else self.method_call(base, name, args, kwargs, node)

    def _call_super(
        self, owner: Value, instance: Value, name: str, args: Arguments, kwargs: Keywords, node: Node
    ) -> Value:
        above = lineage(owner)[1:]
        if method := self.inherited(above, name, instance, node):
            return self.call(method, args, kwargs, node)
        if instance.op == "object":
            if name == "__init__" and (outside := next((cls for cls in above if cls.op == "ref"), None)):
                return self._initialise(instance, outside, args, kwargs, node)
            if name in FORWARD and BASE in instance.data.attributes:
                return self.call(instance.data.attributes[BASE], args, kwargs, node)
        return self.make("call", node, name, instance, args, kwargs)

    def _initialise(self, instance: Value, outside: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value:
        """Construct the library class that an object inherits from."""
        made = self.library_call(outside, args, kwargs, node)
        if made.op == "object":
            instance.data.attributes.update(made.data.attributes)
            made.data.attributes[APPLIED] = made
        else:
            instance.data.attributes[BASE] = made
        return made

    def call(self, callee: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value:
        op = callee.op
        if op == "ref":
            return self.library_call(callee, args, kwargs, node)
        if callee.name in COPIED and op in ("func", "class"):
            return self.library_call(self.ref(f"copied.{callee.name}", node), args, kwargs, node)
        if op == "func":
            return self.inline(callee, args, kwargs, node)
        if op == "partial":
            function, given, named = callee.data
            return self.call(function, (*given, *args), {**named, **kwargs}, node)
        if op == "class":
            return self.construct(callee, args, kwargs, node)
        if op == "phi":
            return self.either([self.call(latest(o), args, kwargs, node) for o in callee.args if o.op != "const"], node)
        return self.apply(callee, args, kwargs, node)

    def inline(self, function: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value:
        key, caller, code = definition(function), self.frame, function.node
        assert isinstance(code, ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef)
        receiver = args[0] if args and function.data.owner else None
        if not args and not kwargs and (given := self.given_by_decorator(function)):
            args = (given,)
        recursive = any(f.function is function and f.receiver is receiver for f in caller.chain())
        is_cut_short = caller.depth >= MAX_DEPTH and function.frame.source.shows("(?i)bidirectional")
        if is_cut_short and any(each.data is True for each in (*args, *kwargs.values())):
            raise RecursionError  # the flag may switch a leak on, so the file is reported as too deep
        if recursive or not self._follows(function):
            return self.make("call", node, function.name, None, args, kwargs, data=function)
        self.called[key] += 1
        frame = self.frame = Frame(function.frame.source, Scope(function.data.scope), caller, node)
        frame.function, frame.receiver = function, receiver
        loops, self.loops = self.loops, 0
        try:
            self._bind_parameters(function, code.args, args, dict(kwargs))
            if isinstance(code, ast.Lambda):
                return self.evaluate(code.body)
            self.run(code.body)
            return self.either(map(latest, frame.returns), code) if frame.returns else self.const(None, code)
        finally:
            self.frame, self.loops = caller, loops

    def _follows(self, function: Value) -> bool:
        """Whether a call is within the limits that keep the work in step with the file being run."""
        caller, seen = self.frame, self.called[definition(function)]
        depth = MAX_DEPTH if caller.top.path in self.scripts else MAX_DEPTH_ON_IMPORT
        in_a_library = bool(caller.root or self.is_test) and function.frame.source is not self.entry
        is_plain = in_a_library and self.network is None and function.name != "__init__"
        if seen >= (MAX_REPEATS_UNCALLED if is_plain else MAX_REPEATS) or caller.depth >= depth:
            return False
        return self.fuel >= 0 or not (seen or in_a_library)

    def _bind_parameters(self, function: Value, spec: ast.arguments, args: Arguments, kwargs: dict[str, Value]) -> None:
        positional, hidden = spec.posonlyargs + spec.args, kwargs.get("**")
        defaults = [None] * (len(positional) - len(spec.defaults)) + spec.defaults + spec.kw_defaults
        for n, parameter in enumerate(positional + spec.kwonlyargs):
            name = parameter.arg
            value = args[n] if n < min(len(args), len(positional)) else kwargs.pop(name, None)
            if value is None:
                value = (
                    self.default(function, expression)
                    if (expression := defaults[n] or _option_default(function.node, name))
                    else None
                )
                if value is not None and value.op == "const" and self.frame.call is function.node:  # nothing calls it
                    if value.data is None:
                        value = self.either((value, self.unknown(parameter, name)), parameter)
                    elif not isinstance(value.data, bool):
                        value = self.const(value.data, value.node, weak=True)
                elif value is not None and value.op in ("list", "dict"):
                    value = self.make(value.op, value.node, value.name, args=value.args, kwargs=value.kwargs)
                if hidden is not None and (value is None or isinstance(value.data, bool)):
                    maybe = self.make("index", parameter, base=hidden, args=(self.const(name, parameter),))
                    value = self.either((value, maybe), parameter) if value else maybe
            self.bind(name, value or self._annotated(parameter))
        if spec.vararg:
            self.bind(spec.vararg.arg, self.make("list", spec.vararg, "tuple", args=args[len(positional) :]))
        if spec.kwarg:
            self.bind(spec.kwarg.arg, self.make("dict", spec.kwarg, kwargs=kwargs))

    def _annotated(self, parameter: ast.arg) -> Value:
        """An argument that nothing passes. If its annotation is a class of plain settings, their defaults hold."""
        if isinstance(parameter.annotation, ast.Name) and parameter.annotation.id.lower().endswith(
            ("config", "settings", "params", "args", "options")
        ):
            cls = self.lookup(parameter.annotation.id, parameter)
            if cls.op == "class" and "__init__" not in cls.data.scope:
                return self.new_object(cls, parameter, cls.name)
        return self.unknown(parameter, parameter.arg)

    def construct(self, cls: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value:
        instance = self.new_object(cls, node, cls.name)
        classes = lineage(cls)
        if initialiser := method_of(instance, "__init__"):
            self.call(initialiser, (instance, *args), kwargs, initialiser.node if node is cls.node else node)
        else:
            fields = [field for each in reversed(classes) if each.op == "class" for field in each.data.fields]
            instance.data.attributes.update({**dict(zip(fields, args, strict=False)), **kwargs})
            if hidden := kwargs.get("**"):
                for field in set(fields) - set(instance.data.attributes):
                    maybe = self.make("index", node, base=hidden, args=(self.const(field, node),))
                    instance.data.attributes[field] = self.either((self.attribute(instance, field, node), maybe), node)
            if not fields and (outside := next((each for each in classes if each.op == "ref"), None)):
                self._initialise(instance, outside, args, kwargs, node)
        if node is not cls.node:
            self.called.update(definition(each) for each in classes if each.op == "class")
        for name in ("__post_init__", "build", "setup") if is_network(instance) else ("__post_init__",):
            if hook := method_of(instance, name):
                self.call(hook, (instance,), {}, node)
        if (getter := method_of(instance, "__getitem__")) and method_of(instance, "__len__"):
            item = self.call(getter, (instance, self.unknown(getter.node, "counter")), {}, node)
            instance.data.attributes[ITEM], instance.args = item, (item,)
            item.users.append(instance)
        self.objects.append(instance)
        return instance


def _option_default(function: Node, name: str) -> ast.expr | None:
    """The default that `@click.option("--name", default=...)` gives a parameter."""
    for decorator in getattr(function, "decorator_list", ()):
        given = decorator.args if isinstance(decorator, ast.Call) else ()
        flags = (str(flag.value).partition("/")[0] for flag in given if isinstance(flag, ast.Constant))
        if name in (flag.lstrip("-").replace("-", "_") for flag in flags):
            return next((keyword.value for keyword in decorator.keywords if keyword.arg == "default"), None)
    return None
