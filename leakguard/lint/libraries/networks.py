"""Applying layers and networks, so that a model's forward pass is in the graph like any other code."""

from leakguard.lint.interpreter.calls import (
    APPLIED,
    BASE,
    FORWARD,
    LAYERS,
    Arguments,
    Calls,
    Keywords,
    is_network,
    method_of,
)
from leakguard.lint.interpreter.values import Node, Value, latest, members, options

_WRAPPERS = ("weight_norm", "spectral_norm", "DataParallel", "DistributedDataParallel", "script", "compile", "deepcopy")


class Networks(Calls):
    def network_call(self, callee: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value | None:
        """The library functions that build networks out of layers."""
        name, first = callee.name, args[0] if args else kwargs.get("layers") or kwargs.get("modules")
        if name == "Sequential":
            stack = self.new_object(None, node, name)
            stack.lib = callee.lib
            stack.data.attributes[LAYERS] = self.const(None, node)
            for given in args or options(first):
                for layer in self._layers(given):
                    self.add_layer(stack, layer, node)
            self.objects.append(stack)
            return stack
        if name in ("ModuleList", "ModuleDict") and callee.lib == "torch":
            if name == "ModuleDict":
                return first or self.make("dict", node)
            return self.make(
                "list", node, "layers", args=self._layers(first), data=first is not None and first.data is True
            )
        if name in _WRAPPERS and first is not None and callee.lib in ("torch", "copy"):
            return first if callee.lib == "torch" or first.op == "object" or first.lib else None
        result = kwargs.get("outputs") or kwargs.get("output") or next(iter(args[1:]), None)
        if name == "Model" and callee.lib == "keras" and result is not None:
            model = self.make("call", node, name, None, args, kwargs)
            model.lib = callee.lib
            self.make("output", node, base=model, args=(result,))
            return model
        return None

    def _layers(self, given: Value | None) -> list[Value]:
        if given is not None and given.op == "dict":
            return list(given.kwargs.values())
        if given is not None and given.is_call("OrderedDict") and given.args:
            return [members(pair)[-1] for pair in members(given.args[0]) if members(pair)]
        return [layer for option in options(given) for layer in members(latest(option))]

    def add_layer(self, stack: Value, layer: Value, node: Node) -> None:
        attributes = stack.data.attributes
        self.write(attributes, LAYERS, Value("layer", node, self.frame, data=(attributes[LAYERS], layer)))

    def apply(self, callee: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value:
        if callee.op == "object":
            return self._apply_object(callee, args, kwargs, node)
        if callee.is_call("Lambda") and (function := callee.arg(0, "function")):
            return self.call(function, args[:1], {}, node)
        if (
            callee.is_call("TransformerEncoder", "TransformerDecoder")
            and (layer := callee.arg(0))
            and layer.op == "object"
        ):
            return self.call(layer, args, kwargs, node)
        return self.make("apply", node, callee.name, callee, args, kwargs)

    def _apply_object(self, instance: Value, args: Arguments, kwargs: Keywords, node: Node) -> Value:
        attributes, method = instance.data.attributes, method_of(instance, *FORWARD)
        attributes[APPLIED] = instance
        outermost = self.network is None and is_network(instance)
        if outermost:
            self.network = instance
            args = [self.make("input", node, args=(value,)) if value.op != "const" else value for value in args]
            kwargs = {k: v if v.op == "const" else self.make("input", node, args=(v,)) for k, v in kwargs.items()}
            if not args and not kwargs and method is not None:
                args, kwargs = self._stand_ins(method, node)
                if any(user.op == "call" and user.lib not in ("", "torch", "builtins") for user in instance.users):
                    kwargs = {}  # a library that trains it passes no mask
        try:
            if method is not None:
                result = self.call(method, (instance, *args), kwargs, node)
            elif LAYERS in attributes and args:
                result = self._through(attributes[LAYERS], args[0], {})
            elif BASE in attributes:
                result = self.call(attributes[BASE], args, kwargs, node)
            else:
                result = self.make("apply", node, instance.name, instance, args, kwargs)
        finally:
            self.network = None if outermost else self.network
        if outermost:
            self.make("output", node, base=instance, args=(result,))
        return result

    def _stand_ins(self, method: Value, node: Node) -> tuple[Arguments, Keywords]:
        """Arguments for a network that nothing applies. Whoever does may pass its masks."""
        spec = getattr(method.node, "args", None) if method.op == "func" else None
        if spec is None:
            return (), {}
        names = [each.arg for each in (spec.posonlyargs + spec.args)[1:]]
        required = len(names) - len(spec.defaults)
        inputs = [self.make("input", node, args=(self.unknown(node, name),)) for name in names[:required]]
        return inputs, {name: self.unknown(node, name) for name in names[required:] if "mask" in name}

    def _through(self, chain: Value, start: Value, done: dict[Value, Value]) -> Value:
        """`start` after the layers of a Sequential. Branches that added different layers make `chain` fork."""
        pending = []
        while chain.op == "layer" and chain not in done:
            pending.append(chain)
            chain = chain.data[0]
        if chain.op == "phi" and chain not in done:
            done[chain] = self.either([self._through(option, start, done) for option in chain.args], chain.node)
        value = done.get(chain, start)
        for link in reversed(pending):
            layer, frame = link.data[1], self.frame
            if not layer.is_call("Input", "InputLayer"):
                self.frame = layer.frame if layer.op == "call" else frame
                value = self.call(layer, (value,), {}, layer.node if layer.op == "call" else link.node)
                self.frame = frame
            done[link] = value
        return value
