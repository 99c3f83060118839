"""One program, as rules see it. Each analysis runs when a rule first asks for it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from leakguard.lint.flow.values import Value, descendants, members, options, reach
from leakguard.lint.model.axes import REDUCTIONS, Axes
from leakguard.lint.model.columns import FITS, lineage
from leakguard.lint.model.layers import DENSE, Use, use_of
from leakguard.lint.model.windows import LABEL, Window, find_windows

_HORIZON_WORDS = ("pred_len", "label_len", "output_chunk", "prediction_length", "forecast_len", "forecast_horizon")


class Head(NamedTuple):
    """What becomes of a layer's output."""

    output: Value | None  # a model output with one row for each of the layer's input steps
    targets: Window | None  # how the model's training data is cut, if that is in sight

    @property
    def per_step(self) -> bool:
        """Shape alone cannot tell 96 outputs for 96 inputs from a 96-step horizon; the targets can."""
        return self.output is not None and (self.targets is None or self.targets.kind == "shifted")

    @property
    def story(self) -> list[tuple[Value | None, str]]:
        told = [(self.output if self.per_step else None, "the model has an output for each step")]
        if self.targets is not None and (self.per_step or self.targets.kind == "after"):
            told.append((self.targets.targets, LABEL[self.targets.kind]))
        return told


class Program:
    def __init__(self, values: Sequence[Value]) -> None:
        self.values = values
        self._calls: dict[str, list[Value]] = {}
        for value in values:
            if value.op == "call" or value.op == "apply":
                self._calls.setdefault(value.name if value.op == "call" else "", []).append(value)

    def calls(self, *names: str) -> Iterator[Value]:
        """The calls of library functions and methods with these names."""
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
    def axes(self) -> Axes:
        return Axes(self.values)

    @cached_property
    def windows(self) -> list[Window]:
        return find_windows(self.values)

    def head(self, result: Value, source: Value | None) -> Head:
        """Whether `result`, computed across the steps of `source`, reaches an output that keeps those steps."""
        axis = self.axes.get(source) if source else None
        below = list(
            reach((result,), lambda each: (u for u in each.users if u in self.axes and u.name not in ("shape", "size")))
        )
        outputs = [each for each in below if each.op == "output"]
        ends = [part for each in below if self._is_loss(each) for part in each.args[:2]]
        ends = [end for end in ends if end in set(below)] or self._final(outputs) or self._returned(below)
        timed = (
            end for end in ends if axis and (a := self.axes.get(end)) and not a.single and a.origins & axis.origins
        )
        return Head(next(timed, None), self._targets(outputs, source))

    def head_of_unused(self) -> Head:
        return Head(None, self._targets((), None))

    def _is_loss(self, value: Value) -> bool:
        if value.op == "apply" and value.base is not None:
            return any("loss" in name.lower() or "criteri" in name.lower() for name in (value.name, *value.base.names))
        if value.op != "call":
            return False
        whole_mean = value.name in REDUCTIONS and value.lib == "tensorflow" and len(value.inputs) == 1
        return whole_mean or value.name.endswith(
            ("_loss", "cross_entropy", "_with_logits", "mean_squared_error", "criterion", "loss_fn")
        )

    @staticmethod
    def _final(outputs: Sequence[Value]) -> list[Value]:
        """The forecasts of the networks that feed no other. Of several results, the first is the forecast."""
        last = outputs[-1:] and [each for each in outputs if each.base is outputs[-1].base]
        results = [option for each in last for option in options(each.args[0])]
        several = [
            (each, [*members(each), *each.kwargs.values()] if each.op in ("list", "dict") else [each])
            for each in results
        ]
        keras = any(each.base is not None and each.base.op == "call" for each in last)
        return [
            part
            for each, parts in several
            for part in parts[(each.op == "dict") : None if keras else 1 + (each.op == "dict")]
        ]

    @staticmethod
    def _returned(below: Sequence[Value]) -> list[Value]:
        """Without a model object: what a builder function returns, or the last tensors made."""
        returned = [part for each in below if each.op == "returned" for part in members(each.args[0])[:1]]
        return (
            returned
            or [each for each in below if not each.users and each.op in ("apply", "call") and each.name in DENSE]
            or [e for e in below[:1] if not e.users]
        )

    def _targets(self, outputs: Sequence[Value], source: Value | None) -> Window | None:
        windows = [window for window in self.windows if window.kind != "inside"]
        if len({window.kind for window in windows}) > 1:
            models = descendants(*(each.base for each in outputs if each.base))
            fed = [part for each in models if each.is_call(*FITS) for part in each.inputs]
            fed += [origin for origin in (self.axes.get(source) or ((),))[0]] if source else []
            data = set(lineage(*fed))
            windows = [window for window in windows if window.inputs in data] or windows
        return min(windows, key=lambda window: window.kind != "shifted", default=None)

    def forecasts_each_step(self, result: Value, source: Value | None) -> Head | None:
        """As `head`, for layers that are common inside horizon models: these need more than a matching shape."""
        head = self.head(result, source)
        if not head.per_step or head.output is None:
            return None
        if head.targets is not None:
            return head
        files = {frame.source for frame in (*result.frame.chain(), head.output.frame)}
        if any(word in file.text for file in files for word in _HORIZON_WORDS):
            return None
        return head if self._ends_in_a_head(head.output) else None

    @staticmethod
    def _ends_in_a_head(output: Value) -> bool:
        """A whole model ends in a projection; a building block ends in a sum, a norm or an activation."""

        def is_layer(each: Value) -> bool:
            return each.op == "apply" and each.name not in (
                "Activation",
                "Sigmoid",
                "Softmax",
                "LogSoftmax",
                "Reshape",
                "Permute",
                "Tanh",
            )

        walk = reach(
            (output,),
            lambda each: (
                ()
                if is_layer(each) or each.name == "Add"
                else each.inputs[:1]
                if each.op != "apply" and each.op != "phi"
                else each.args
            ),
        )
        heads = (*DENSE, "TimeDistributed", "Conv1D", "Conv1d")
        return any(each.name in heads and each.op in ("apply", "call") for each in walk)
