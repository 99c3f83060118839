"""Running one file as a program: its top level, then whatever it defines and nothing called."""

from collections.abc import Callable
from functools import partial

from leakguard.lint.interpreter.calls import APPLIED, FORWARD, LAYERS, definition, is_network, method_of
from leakguard.lint.interpreter.state import NOWHERE, Modules
from leakguard.lint.interpreter.values import Definition, Frame, Value
from leakguard.lint.libraries.runtime import Interpreter

FUEL = 10_000  # statements after which a function already followed once is not followed again


def explore(modules: Modules, path: str, is_test: bool = False) -> Interpreter:
    """The finished interpreter."""
    source = modules.source(path)
    machine = Interpreter(modules, source)
    machine.fuel, machine.is_test = FUEL // 20 if is_test else FUEL, is_test
    machine.module(path, NOWHERE, "__main__")
    _finish_networks(machine, 0)
    done = 0
    while pending := [d for d in machine.definitions[done:] if d.frame.source is source]:
        done = len(machine.definitions)
        free = [d for d in pending if d.op == "class" or d.data.owner is None]
        free.sort(key=lambda d: (modules.is_used(path, d.name), -d.node.lineno))  # likely callers first
        for defined in free:
            _explore(machine, defined)
    return machine


def _explore(machine: Interpreter, defined: Value) -> None:
    if defined.op == "func":
        _run_uncalled(machine, defined, lambda: machine.call(defined, (), {}, defined.node))
        return
    _run_uncalled(machine, defined, lambda: machine.construct(defined, (), {}, defined.node))
    instance = next((made for made in reversed(machine.objects) if made.data.kind is defined), None)
    instance = instance or machine.new_object(defined, defined.node, defined.name)
    methods = [m for m in defined.data.scope.values() if m.op == "func" and m.data.owner is defined]
    used = partial(machine.modules.is_used, defined.frame.source.path)
    for method in sorted(methods, key=lambda m: (used(m.name), m.name.startswith("_"))):
        if method.name != "__init__" and not (method.name in FORWARD and is_network(instance)):
            receiver = {"staticmethod": (), "classmethod": (defined,)}.get(method.data.kind, (instance,))
            _run_uncalled(machine, method, lambda m=method, r=receiver: machine.call(m, r, {}, m.node))


def _run_uncalled(machine: Interpreter, defined: Value, start: Callable[..., Value]) -> None:
    key = definition(defined)
    if machine.called[key]:
        return
    before = len(machine.objects)
    _enter(machine, defined, key)
    machine.fuel = FUEL // (200 if machine.is_test else 20)
    machine.make("returned", defined.node, defined.name, args=(start(),))
    del machine.called[key]
    if defined.op == "class" and (initialiser := defined.data.scope.get("__init__")):
        del machine.called[definition(initialiser)]
    _finish_networks(machine, before)


def _enter(machine: Interpreter, value: Value, root: Definition | None) -> None:
    machine.frame = Frame(value.frame.source, value.frame.scope)
    machine.frame.root, machine.frame.top = root, machine.entry


def _finish_networks(machine: Interpreter, start: int) -> None:
    """Feed each network that was built but never applied, outer ones first: they apply the inner ones."""
    made = [instance for instance in machine.objects[start:] if is_network(instance)]
    made.reverse()
    for network in sorted(made, key=lambda each: (each.frame.depth, not _holds_networks(each))):
        if APPLIED not in network.data.attributes:
            _enter(machine, network, network.frame.root)
            if step := method_of(network, "training_step"):
                machine.call(step, (network,), {}, network.node)
            if APPLIED not in network.data.attributes:
                stacked = LAYERS in network.data.attributes and not method_of(network, *FORWARD)
                machine.apply(network, [machine.unknown(network.node, "inputs")] * stacked, {}, network.node)


def _holds_networks(network: Value) -> bool:
    return LAYERS in network.data.attributes or any(map(is_network, network.data.attributes.values()))
