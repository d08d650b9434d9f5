"""Check a frozen TensorFlow graph, and copy out the part that drives the car.

A graph is a program, which may write files or ask for all the memory. So it is never imported
whole: each operation is copied into a new graph, and its size is known before anything runs.
"""

import math
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.wording import listed
from analysis_helpers.topics.camera.runtime import tensorflow

# What the simulator's networks compute when they drive.
COPIED = {
    "Add", "AddV2", "BiasAdd", "ConcatV2", "Const", "Conv2D", "FusedBatchNorm", "FusedBatchNormV3",
    "Identity", "MatMul", "Mul", "Pack", "RealDiv", "Relu", "Reshape", "Shape", "Softmax",
    "StopGradient", "StridedSlice", "Sub", "Tanh",
}  # fmt: skip
# Batch normalisation and dropout ask whether they are training: TensorFlow 1 with Switch and
# Merge, and TensorFlow 2 with If. Freezing fixes the answer, so only that branch is copied.
BRANCHES = {"Switch", "Merge", "If", "StatelessIf"}
# The other branch, and its gradient, stay in the file. They are never copied.
TRAINING_ONLY = {
    "AddN", "BroadcastGradientArgs", "Cast", "Fill", "Floor", "FusedBatchNormGradV3",
    "GreaterEqual", "OptionalFromValue", "OptionalGetValue", "OptionalNone", "RandomUniform",
    "SelectV2", "Sum", "ZerosLike",
}  # fmt: skip
KNOWN = {"Placeholder", *COPIED, *BRANCHES, *TRAINING_ONLY}
NUMBERS = {"float32", "int32", "int64", "bool"}

BATCH = 8  # Frames in one pass. It is fixed, so that every size is known beforehand.
# The largest network, the deep stereo one, has 230 MB of weights. One pass of it holds
# 92 million numbers and takes 4,100 million multiplications. None has over 200 operations.
MAX_BYTES = 2**29
MAX_NODES = 5_000
MAX_NUMBERS = 400_000_000
MAX_MULTIPLICATIONS = 40_000_000_000
# TensorFlow's words for wrong inputs, and Python's for a missing node or a loop.
_MISFITS = (AssertionError, AttributeError, TypeError, ValueError, LookupError, RecursionError)


def parse(data: bytes) -> Any:
    """A GraphDef in which every operation is known, in its function library too."""
    definition = tensorflow().compat.v1.GraphDef()
    try:
        definition.ParseFromString(data)
    except import_module("google.protobuf.message").DecodeError:
        raise UnreadableError("It is cut, or is not a frozen TensorFlow graph.") from None
    bodies = [definition.node, *(function.node_def for function in definition.library.function)]
    if sum(map(len, bodies)) > MAX_NODES:
        raise UnreadableError(f"Refused: it has over {MAX_NODES:,} operations.")
    if unknown := {node.op[:60] for body in bodies for node in body} - KNOWN:
        raise UnreadableError(
            f"Refused: it holds operations that no frozen DeepRacer network uses: "
            f"{listed(sorted(unknown), most=30)}. Nothing in it was run."
        )
    return definition


def copy(definition: Any, output: str, inputs: Mapping[str, Any]) -> Any:
    """Copy what `output` needs into the default graph, with `inputs` for the placeholders."""
    try:
        return _Body(_Copier(definition), definition.node, inputs).tensor(output)
    except _MISFITS as error:
        why = str(error).partition("\n")[0][:200]
        raise UnreadableError(
            f"Its operations do not fit together ({why or 'wrong inputs'})."
        ) from None


class _Copier:
    """Makes operations, and keeps count of what they would cost to run."""

    def __init__(self, definition: Any) -> None:
        self.functions = {each.signature.name: each for each in definition.library.function}
        self.nodes = self.numbers = self.multiplications = 0

    def count_node(self) -> None:
        self.nodes += 1
        if self.nodes > MAX_NODES:  # Functions that call functions can pass the file's count.
            raise UnreadableError(f"Refused: it has over {MAX_NODES:,} operations.")

    def operation(self, node: Any, inputs: list[Any]) -> Any:
        if node.op not in COPIED:
            raise UnreadableError(f"Refused: no DeepRacer network drives by way of {node.op}.")
        # Names with an underscore hold devices and claimed shapes, neither of which is trusted.
        attributes = {name: value for name, value in node.attr.items() if name[:1] != "_"}
        # StopGradient shapes training. Here it would hide part of the frame's effect.
        kind = "Identity" if node.op == "StopGradient" else node.op
        graph = tensorflow().compat.v1.get_default_graph()
        made = graph.create_op(kind, inputs, attrs=attributes)
        result = made.outputs[0]
        if result.dtype.name not in NUMBERS or not result.shape.is_fully_defined():
            raise UnreadableError(f"Refused: its {node.op} does not give numbers of a fixed shape.")
        size = math.prod(result.shape)
        self.numbers += 0 if kind == "Identity" else size
        if kind == "Conv2D":
            self.multiplications += size * math.prod(inputs[1].shape[:-1])
        elif kind == "MatMul":
            self.multiplications += size * inputs[0].shape[0 if node.attr["transpose_a"].b else 1]
        if self.numbers > MAX_NUMBERS or self.multiplications > MAX_MULTIPLICATIONS:
            raise UnreadableError("Refused: it is far larger than any DeepRacer network.")
        return made


class _Body:
    """The nodes of a graph or of one call of a function, copied as they are asked for."""

    def __init__(self, copier: _Copier, nodes: Sequence[Any], inputs: Mapping[str, Any]) -> None:
        self.copier, self.inputs = copier, inputs
        self.nodes = {node.name: node for node in nodes}
        self.made: dict[str, Any] = {}

    def tensor(self, reference: str) -> Any:
        """The copy of "node", "node:0" or "node:output:0". None in a branch that is not taken."""
        name, *place = reference.removeprefix("^").split(":")
        if name in self.inputs:
            return self.inputs[name]
        if name not in self.made:
            self.copier.count_node()
            self.made[name] = self._outputs(self.nodes[name])
        return self.made[name](int(place[-1]) if place else 0)

    def _outputs(self, node: Any) -> Any:
        """A function from an output's number to its tensor."""
        needed = [self.tensor(reference) for reference in node.input]
        taken = [tensor for tensor in needed if tensor is not None]
        if node.op == "Merge":
            return lambda _: taken[0] if taken else None
        if len(taken) < len(needed):
            return lambda _: None
        inputs = taken[: sum(not reference.startswith("^") for reference in node.input)]
        if node.op == "Switch":
            answer = _fixed(inputs[1])
            return lambda number: inputs[0] if number == answer else None
        if node.op in BRANCHES:
            branch = node.attr["then_branch" if _fixed(inputs[0]) else "else_branch"]
            return self._call(self.copier.functions[branch.func.name], inputs[1:])
        return self.copier.operation(node, inputs).outputs.__getitem__

    def _call(self, function: Any, arguments: list[Any]) -> Any:
        names = [argument.name for argument in function.signature.input_arg]
        body = _Body(self.copier, function.node_def, dict(zip(names, arguments, strict=True)))
        return lambda number: body.tensor(function.ret[function.signature.output_arg[number].name])


def _fixed(condition: Any) -> bool:
    value = tensorflow().get_static_value(condition)
    if value is None:
        raise UnreadableError("Refused: it branches on its input, which no DeepRacer network does.")
    return bool(value)
