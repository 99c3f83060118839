"""At which input step each output is issued. A horizon forecast is issued at the window's end."""

from dataclasses import dataclass, field

import numpy as np

from leakguard.auditor.arrays import Batch, resized
from leakguard.auditor.data import input_roles
from leakguard.auditor.harness.runner import Runner
from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError


@dataclass(frozen=True)
class Timing:
    output: str
    axis: int
    inputs: tuple[str, ...]  # those that run on the same clock
    steps: int  # in those inputs
    issued: Array  # for each output step
    follows: bool = True  # the output's length follows the inputs'
    first: int = 0  # the first output step that counts


@dataclass
class Lengths:
    """What cutting the inputs short showed."""

    timings: dict[str, Timing] = field(default_factory=dict)
    free: bool = False  # the model takes shorter windows


def issue_steps(outputs: int, steps: int, stride: int) -> Array:
    """With stride s, output j is issued at step (j + 1)s - 1; later if the output is shorter than that implies."""
    late = max(0, steps - outputs * stride)
    return np.asarray(np.minimum((np.arange(outputs) + 1) * stride - 1 + late, steps - 1))


def clocks(pool: Batch, main: str) -> list[tuple[str, ...]]:
    """The inputs that have steps, grouped by their number. The window's group comes first."""
    length = pool[main].shape[1]
    groups: dict[int, list[str]] = {}
    for name, array in pool.items():
        like_window = array.ndim == 2 and array.shape[1] > 1 and (pool[main].ndim == 2 or array.shape[1] == length)
        if name == main or array.ndim > 2 or like_window or (array.ndim == 2 and input_roles.is_decoder(name)):
            groups.setdefault(array.shape[1], []).append(name)
    return [tuple(names) for names in groups.values()]


def shortened(batch: Batch, inputs: tuple[str, ...], steps: int) -> Batch:
    return {name: array[:, :steps] if name in inputs else array for name, array in batch.items()}


def try_lengths(runner: Runner, pool: Batch) -> Lengths:
    batch, lengths = resized(pool, runner.small), Lengths()
    whole = runner.run(batch)
    for group in clocks(pool, runner.main):
        later = tuple(name for name in group if name != runner.main and not input_roles.is_past(name))
        for inputs in dict.fromkeys(filter(None, (later if runner.main in group else (), group))):
            _follow(runner, batch, whole, inputs, lengths)  # a decoder may happen to be as long as its encoder
    return lengths


def _follow(runner: Runner, batch: Batch, whole: Batch, inputs: tuple[str, ...], lengths: Lengths) -> None:
    steps, ran = batch[inputs[0]].shape[1], 0
    for cut in dict.fromkeys(n for n in (steps // 2, 48, 32, 24, 16, 12, 8, 4, 2, 1) if 0 < n <= steps // 2):
        try:
            outputs = runner.run(shortened(batch, inputs, steps - cut))
        except LeakguardError:
            continue
        lengths.free |= runner.main in inputs
        for name, output in whole.items():
            lost = np.subtract(output.shape, outputs[name].shape) if output.ndim == outputs[name].ndim else ()
            for axis in np.flatnonzero(lost)[:1] if name not in lengths.timings else ():
                issued = _from_lengths(output.shape[axis], int(lost[axis]), steps, cut)
                if issued is not None and not (len(whole) > 1 and _weighs_steps(output, axis)):
                    lengths.timings[name] = Timing(name, int(axis), inputs, steps, issued)
        ran += 1
        if ran > 1 or all(name in lengths.timings or outputs[name].shape == whole[name].shape for name in whole):
            return


def _from_lengths(outputs: int, lost: int, steps: int, cut: int) -> Array | None:
    if lost > 1.5 * cut:
        return np.arange(outputs) * steps // outputs if outputs % steps == 0 else None
    stride = round(cut / lost) if lost > 0 else 0
    if lost == cut or (stride > 1 and abs(outputs * stride - steps) <= steps / 2 and (outputs - 1) * stride <= steps):
        return issue_steps(outputs, steps, stride)
    stride = round(steps / outputs)  # a cut that is no multiple of a long stride
    return issue_steps(outputs, steps, stride) if stride > 1 and abs(cut - lost * stride) < stride else None


def _weighs_steps(output: Array, axis: int) -> bool:
    """Attention weights over the window sum to one along it, and are no forecast."""
    return bool(output.min() >= 0 and np.allclose(output.sum(axis=axis, dtype=np.float64), 1, atol=1e-3))


def by_shape(runner: Runner, pool: Batch, name: str, output: Array) -> list[Timing]:
    """The timings that an output of fixed length could have, likeliest first."""
    found = []
    axes = range(1, output.ndim)
    for inputs in clocks(pool, runner.main):
        steps = pool[inputs[0]].shape[1]
        for axis in reversed(axes) if runner.layout == "BFT" else axes:
            count = output.shape[axis]
            if (
                steps > 1
                and (count == steps or 4 <= count <= steps + 8)
                and not (len(runner.axes) > 1 and _weighs_steps(output, axis))
            ):
                issued = issue_steps(count, steps, max(1, round(steps / count)) if 2 * count <= steps + 1 else 1)
                found.append(Timing(name, axis, inputs, steps, issued, follows=False))
            elif steps > 3 and count % steps == 0 and count <= 16 * steps:  # several values for each step, flattened
                for issued in (np.arange(count) * steps // count, np.arange(count) % steps):
                    found.append(Timing(name, axis, inputs, steps, issued, follows=False))
    return sorted(found, key=lambda timing: len(timing.issued) != timing.steps)
