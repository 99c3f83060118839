"""What becomes of a layer's output: does the model answer at each step, or once for the whole window?"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leakguard.lint.analysis.axes import PRODUCTS, REDUCTIONS
from leakguard.lint.analysis.estimators import FITS, is_loss
from leakguard.lint.analysis.lineage import lineage
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.windows import LABEL, Window
from leakguard.lint.interpreter.values import Value, descendants, members, options, reach
from leakguard.lint.libraries.layers import DENSE, unwrapped
from leakguard.lint.rule import Hit

_HORIZON_MODEL = r"pred_len|label_len|output_chunk|prediction_length|forecast_len|forecast_horizon|predict_step|out_len"
_PART_OF_A_MODEL = r"(?i)(embed\w*|layer|block|attention|attn|conv\w{0,2}|cell|norm|head|unit|backbone|encoding|ffn)$"
_AFTER_A_HEAD = ("Activation", "Sigmoid", "Softmax", "LogSoftmax", "Reshape", "Permute", "Tanh")


class Head(NamedTuple):
    output: Value | None  # a model output with one row for each of the layer's input steps
    targets: Window | None  # how the model's training data is cut, if that is in sight
    model: Value | None = None
    predicts_next: bool = False  # this very input is trained against itself, moved ahead: that is forecasting

    @property
    def per_step(self) -> bool:
        """Shape alone cannot tell 96 outputs for 96 inputs from a 96-step horizon; the targets can."""
        return self.output is not None and (self.targets is None or self.targets.kind == "shifted")

    def told(self, hit: Hit) -> Hit:
        """The hit, with what this head shows of the code's purpose."""
        whole = self.per_step and self.output is not None and ends_in_a_head(self.output)
        return hit._replace(forecasts=self.predicts_next and self.per_step, whole_model=whole)

    @property
    def story(self) -> list[tuple[Value | None, str]]:
        told = [(self.output if self.per_step else None, "the model has an output for each step")]
        if self.targets is not None and (self.per_step or self.targets.kind != "shifted"):
            told.append((self.targets.targets, LABEL[self.targets.kind]))
        return told


def head_of(program: Program, result: Value, source: Value | None) -> Head:
    """Whether `result`, computed across the steps of `source`, reaches an output that keeps those steps."""
    axes = program.axes

    def onward(value: Value) -> Iterator[Value]:
        for user in value.users:
            other_branch = user.op == "phi" and not axes.get(value) and axes.get(user)
            if value.is_call("Model") and user.op not in ("apply", "output"):
                continue
            if user in axes and user.name not in ("shape", "size") and not other_branch:
                yield user

    below = dict.fromkeys(reach((result,), onward))
    outputs = [each for each in below if each.op == "output"]
    scored = [part for each in below if _is_loss(each) for part in each.args[:2] if part in below]
    given = axes.get(source) if source else None
    origins = given.origins if given else frozenset()
    ends = scored or _forecasts(outputs) or _last_made(list(below))
    targets = targets_of(program, outputs, origins)
    shifted = targets is not None and targets.kind == "shifted"
    kept = ((end, axis) for end in ends if (axis := axes.get(end)) and not axis.single and axis.origins & origins)
    timed = (end for end, axis in kept if shifted or not axis.guessed)
    predicts_next = targets is not None and shifted and targets.inputs in _fed(outputs, origins, alone=True)
    # With no targets in sight, a model that only may keep its steps does so only if its head says it.
    doubted = targets is None and any(_may_drop_steps(program, each) for each in below)
    doubted &= not any(each.name == "TimeDistributed" for each in below)
    return Head(None if doubted else next(timed, None), targets, outputs[-1].base if outputs else None, predicts_next)


def _may_drop_steps(program: Program, value: Value) -> bool:
    """As the layers of a loop over an unknown depth do, whose last returns one step."""
    if value.op == "phi":
        return len({program.axes[each] is None for each in value.args if each in program.axes}) > 1
    layers = unwrapped(value.base) if value.op == "apply" and value.base is not None else ()
    return any(len(options(layer.kwargs.get("return_sequences"))) > 1 for layer in layers)


def _is_loss(value: Value) -> bool:
    return is_loss(value) or (value.name in REDUCTIONS and value.lib == "tensorflow" and len(value.inputs) == 1)


def _forecasts(outputs: Sequence[Value]) -> list[Value]:
    """The results of the last network. Keras scores them all; elsewhere the first of several is the forecast."""
    found: list[Value] = []
    for output in outputs:
        if (model := output.base) is outputs[-1].base:
            for result in options(output.args[0]):
                parts = list(result.kwargs.values() if result.op == "dict" else members(result))
                found += parts if model is not None and model.op == "call" else parts[:1]
    return found


def _last_made(below: Sequence[Value]) -> list[Value]:
    """Without a model object: what a builder function returns, or the last tensors made."""
    returned = [part for each in below if each.op == "returned" for part in members(each.args[0])[:1]]
    unused = [
        each for each in below if not each.users and (each is below[0] or each.name in (*DENSE, "TimeDistributed"))
    ]
    return returned or unused


def targets_of(
    program: Program, outputs: Sequence[Value] = (), origins: frozenset[Value] = frozenset()
) -> Window | None:
    """How the windows that this model is fed are cut."""
    windows = [window for window in program.windows if window.kind != "inside"]
    if len({window.kind for window in windows}) > 1:
        data = _fed(outputs, origins)
        windows = [window for window in windows if window.inputs in data] or windows
    return min(windows, key=lambda window: window.kind != "shifted", default=None)


def _fed(outputs: Sequence[Value], origins: frozenset[Value], alone: bool = False) -> set[Value]:
    """All that a model's inputs come from. With `alone`, not through a fit that has several inputs."""
    models = [each.base for each in outputs if each.base]
    fits = [each for each in descendants(*models) if each.is_call(*FITS) and each.base is not None]
    given = [part for fit in fits for part in fit.inputs[1:] if not (alone and part.op == "list")]
    return set(lineage(*origins, *given))


def is_trained_on_next_steps(program: Program, sequence: Value | None) -> bool:
    """Whether a tensor follows the steps of an input whose next steps are the targets."""
    axis = program.axes.get(sequence) if sequence else None
    fed = set(lineage(*axis.origins)) if axis else set()
    return any(window.kind == "shifted" and window.inputs in fed for window in program.windows)


def forecasts_each_step(program: Program, result: Value, source: Value | None) -> Head | None:
    """As `head_of`, for layers that are common inside horizon models: these need more than a matching shape."""
    head = head_of(program, result, source)
    if not head.per_step or head.output is None:
        return None
    if head.targets is not None:
        return head
    is_part = head.model is not None and re.search(_PART_OF_A_MODEL, head.model.name)
    horizon = any(source.shows(_HORIZON_MODEL) for source in program.sources)
    return head if ends_in_a_head(head.output) and not is_part and not horizon else None


def ends_in_a_head(output: Value) -> bool:
    """A whole model ends in a projection; a building block ends in a sum, a norm or an activation."""

    def back(value: Value) -> Sequence[Value]:
        if value.op == "apply":
            return value.args if value.name in _AFTER_A_HEAD else ()
        return value.args if value.op == "phi" or value.name == "Add" else value.inputs[:1]

    heads = (*DENSE, "TimeDistributed", "Conv1D", "Conv1d", "Conv3D")
    return any(
        (each.name in (*heads, "Conv2d") and each.op in ("apply", "call")) or _scores_against_embeddings(each)
        for each in reach((output,), back)
    )


def _scores_against_embeddings(product: Value) -> bool:
    if product.name not in ("Mult", *PRODUCTS) or len(product.inputs) < 2:
        return False
    other = reach(product.inputs[1:2], lambda value: value.inputs[:1] if value.op in ("call", "attr") else ())
    return any(each.name == "Embedding" for each in other)
