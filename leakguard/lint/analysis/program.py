"""One program, as rules see it. Each analysis runs when a rule first asks for it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from leakguard.lint.analysis.axes import Axes
from leakguard.lint.analysis.estimators import TRAINS, features_and_labels, is_transformer
from leakguard.lint.analysis.windows import Window, find_windows
from leakguard.lint.interpreter.values import Value, reach
from leakguard.lint.libraries.layers import Use, use_of
from leakguard.lint.workspace.source import Source


class Program:
    def __init__(self, values: Sequence[Value]) -> None:
        self.values = values
        self._calls: dict[str, list[Value]] = {}
        for value in values:
            if value.op == "call" or value.op == "apply":
                self._calls.setdefault(value.name if value.op == "call" else "", []).append(value)

    def calls(self, *names: str) -> Iterator[Value]:
        """The calls of library functions and methods with these names; "" stands for calls of objects."""
        return (call for name in names for call in self._calls.get(name, ()))

    def uses(self, *names: str) -> Iterator[Use]:
        """Each application of the layers with these names."""
        for call in self.calls(*names):
            yield from self.uses_of(call)

    def uses_of(self, layer: Value) -> list[Use]:
        same = reach((layer,), lambda each: (user for user in each.users if user.op == "fitted"))
        results = [layer, *(user for each in same for user in each.users if user.op == "apply" and user.base is each)]
        return [use for result in results if (use := use_of(result)) and use.input is not None]

    @cached_property
    def trainings(self) -> list[tuple[Value, Value, Value]]:
        """Each call that is given features and labels to learn from, with both."""
        found = ((call, *features_and_labels(call)) for call in self.calls(*TRAINS) if not is_transformer(call.base))
        return [(call, features, labels) for call, features, labels in found if features and labels]

    @cached_property
    def axes(self) -> Axes:
        return Axes(self.values)

    @cached_property
    def windows(self) -> list[Window]:
        return find_windows(self.values)

    @cached_property
    def sources(self) -> set[Source]:
        """The files that took part."""
        return {value.frame.source for value in self.values}
