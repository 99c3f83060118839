"""Configs that are composed from several files and build objects: OmegaConf, Hydra and LightningCLI."""

import ast
import os
import re

from leakguard.lint.interpreter.calls import Arguments, Keywords
from leakguard.lint.interpreter.values import Node, Value, constant, latest, members, options
from leakguard.lint.libraries.files import MAX_CONFIGS, Files

_SAME_SETTINGS = ("create", "to_container", "to_object", "structured", "DictConfig", "ConfigDict", "munchify")
_CLASS_KEYS = ("_target_", "class_path")


class ComposedConfigs(Files):
    def config_call(self, callee: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value | None:
        name, first = callee.name, args[0] if args else None
        if name == "LightningCLI":
            return self._command_line(first or kwargs.get("model_class"), node)
        if name == "compose" and callee.lib == "hydra":
            return self._composed("*", first or kwargs.get("config_name"), node)
        if first is None or not any(option.op == "dict" for option in options(first)):
            return None
        if name == "instantiate":
            return self.either([self._built(latest(each), args[1:], kwargs, node) for each in options(first)], node)
        if name == "merge" and callee.lib == "omegaconf":
            for later in args[1:]:
                first = self.merged(first, later, node)
            return first
        return first if name in _SAME_SETTINGS else None

    def given_by_decorator(self, function: Value) -> Value | None:
        for decorator in getattr(function.node, "decorator_list", ()):
            if isinstance(decorator, ast.Call) and ast.unparse(decorator.func) == "hydra.main":
                given = {str(each.arg): self.default(function, each.value) for each in decorator.keywords}
                given |= dict(zip(("config_path", "config_name"), map(self.evaluate, decorator.args), strict=False))
                return self._composed(
                    str(constant(given.get("config_path")) or "*"), given.get("config_name"), decorator
                )
        return None

    def _composed(self, folder: str, name: Value | None, node: Node) -> Value | None:
        stem = str(constant(name, "config")).removesuffix(".yaml")
        found = self.configs_like(f"{folder}/{stem}.yaml")
        whole = self._with_defaults(found[0], node) if found else None
        return whole and self._interpolated(whole, whole)

    def _interpolated(self, value: Value, whole: Value) -> Value:
        """With each `${a.b}` that names a setting of another file looked up."""
        if value.op == "phi":
            return self.either([self._interpolated(each, whole) for each in value.args], value.node)
        if value.op == "dict":
            known = {key: self._interpolated(each, whole) for key, each in value.kwargs.items()}
            return Value("dict", value.node, value.frame, value.name, kwargs=known)
        if value.op == "call" and re.fullmatch(r"\$\{[\w.]+\}", text := str(getattr(value.node, "value", ""))):
            for name in text[2:-1].split("."):
                whole = self.known_attribute(whole, name, value.node) or value
            return whole
        return value

    def _with_defaults(self, path: str, node: Node, depth: int = 0) -> Value | None:
        """A file over its defaults list. Every option of a group is one word on the command line away."""
        own = self.config(path)
        if own is None or own.op != "dict" or depth > 6:
            return own
        whole, folder = self.make("dict", node, "namespace"), os.path.dirname(path)
        entries = members(own.kwargs.get("defaults"))
        for entry in entries:
            if entry.op == "dict":
                for group in entry.kwargs:
                    whole = self.merged(whole, self._group(folder, group, node, depth), node)
            elif constant(entry) == "_self_":
                whole = self.merged(whole, own, node)
            elif (
                beside := os.path.join(folder, f"{constant(entry)}".removesuffix(".yaml") + ".yaml")
            ) in self.modules.configs:
                whole = self.merged(whole, self._with_defaults(beside, node, depth + 1) or whole, node)
        return whole if "_self_" in map(constant, entries) else self.merged(whole, own, node)

    def _group(self, folder: str, group: str, node: Node, depth: int) -> Value:
        parts = group.rpartition(" ")[2].strip("/").split("/")
        paths = [each for each in self.modules.configs if os.path.dirname(each) == os.path.join(folder, *parts)]
        offered = [each for path in paths[:MAX_CONFIGS] if (each := self._with_defaults(path, node, depth + 1))]
        value = self.either(offered, node) if offered else None
        for part in reversed(parts):
            value = value and self.make("dict", node, "namespace", kwargs={part: value})
        return value or self.make("dict", node, "namespace")

    def _built(
        self, settings: Value, args: Arguments, kwargs: Keywords, node: Node, kind: Value | None = None
    ) -> Value:
        """The object that settings describe, or else the settings."""
        if settings.op == "phi":
            return self.either([self._built(each, args, kwargs, node, kind) for each in settings.args], node)
        if settings.op != "dict":
            return settings
        dotted = next((name for key in _CLASS_KEYS if isinstance(name := constant(settings.kwargs.get(key)), str)), "")
        if dotted:
            module, _, name = dotted.rpartition(".")
            kind = self.current(self.imported(module, 0, name, node))
        if kind is None:
            return settings
        given = settings.kwargs.get("init_args", settings).kwargs
        built = {k: self._built(v, (), {}, node) for k, v in given.items() if k[:1] != "_" and k not in _CLASS_KEYS}
        if constant(settings.kwargs.get("_partial_")):
            return Value("partial", node, self.frame, kind.name, data=(kind, args, {**built, **kwargs}))
        return self.call(kind, args, {**built, **kwargs}, node)

    def _command_line(self, kind: Value | None, node: Node) -> Value | None:
        """The model of each config that has one."""
        kind = kind if kind is not None and kind.op == "class" else None
        configs = (
            self.config(path) for path in self.modules.configs if self.modules.source(path).shows(r"(?m)^model:")
        )
        models = [each.kwargs["model"] for each in configs if each and "model" in each.kwargs][:MAX_CONFIGS]
        return self.either([self._built(each, (), {}, node, kind) for each in models], node) if models else None
