"""Counts the kernels of a compiled program, and the bytes that they move, from its HLO text."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?(%\S+) \(.*\{\n((?:  .*\n)*)\}", re.MULTILINE)
_INSTRUCTION = re.compile(r"  (?:ROOT )?(%\S+) = (.*?) ([a-z][a-z-]*)\((.*?)\)(?:, (.*))?")
_ARRAY = re.compile(r"\b(pred|[a-z]+\d+\w*)\[([\d,]*)\]")
_KERNELS = "fusion", "custom-call", "copy", "sort", "dot"
_PRODUCTS = "dot", "convolution"  # A TPU's products are convolutions.
_LIBRARY_PRODUCT = re.compile(r'custom_call_target="__(cublas|cudnn)')


class Kernel(NamedTuple):
    """One kernel, with the JAX operation that it comes from in `origin`.

    `bytes` counts its operands and results, which overstates an update in place. For a matrix
    product, `product` is the type of the factors and `flops` is the cost.
    """

    origin: str
    bytes: int
    product: str | None
    flops: int


class _Instruction(NamedTuple):
    name: str
    shape: str
    operation: str
    operands: list[str]
    attributes: str

    def attribute(self, pattern: str) -> str:
        found = re.search(pattern, self.attributes)
        return found[1] if found else ""


class Hlo:
    """A compiled program, parsed from its HLO text."""

    def __init__(self, text: str) -> None:
        self._computations: dict[str, dict[str, _Instruction]] = {}
        for is_entry, name, body in _COMPUTATION.findall(text):
            lines = filter(None, map(_INSTRUCTION.fullmatch, body.splitlines()))
            self._computations[name] = {
                x[1]: _Instruction(x[1], x[2], x[3], re.findall(r"%[\w.-]+", x[4]), x[5] or "")
                for x in lines
            }
            if is_entry:
                self._entry = name

    def kernels(self) -> list[Kernel]:
        """Returns the kernels of one run. A loop's are repeated if its trip count is known."""
        return list(self._kernels(self._entry))

    def kernels_of_a_round(self) -> list[Kernel]:
        """Returns the kernels of one iteration of the loop that moves the most bytes in one."""
        loops = (x for x in self._computations[self._entry].values() if x.operation == "while")
        rounds = (list(self._kernels(x.attribute(r"body=(%[\w.-]+)"))) for x in loops)
        return max(rounds, key=lambda kernels: sum(kernel.bytes for kernel in kernels))

    def _kernels(self, computation: str) -> Iterator[Kernel]:
        instructions = self._computations[computation]
        for x in instructions.values():
            if x.operation in _KERNELS:
                shapes = [x.shape, *(instructions[name].shape for name in x.operands)]
                origin = x.attribute(r'op_name="([^"]*)"') or x.name
                product, flops = self._product(x, instructions) or (None, 0)
                yield Kernel(origin, sum(map(_bytes, shapes)), product, flops)
            elif x.operation in ("while", "call", "async-start") and (inner := _callee(x)):
                rounds = int(x.attribute(r'"known_trip_count":\{"n":"(\d+)"') or 1)
                yield from list(self._kernels(inner)) * rounds

    def _product(self, x: _Instruction, beside: dict[str, _Instruction]) -> tuple[str, int] | None:
        if x.operation in _PRODUCTS or _LIBRARY_PRODUCT.search(x.attributes):
            (kind, left), (_, result) = _arrays(beside[x.operands[0]].shape)[0], _arrays(x.shape)[0]
            summed = re.findall(r"\d+", x.attribute(r"lhs_contracting_dim\w*(.*?)[]}]"))
            return kind, 2 * math.prod([*result, *(left[int(axis)] for axis in summed)])
        inside = self._computations[_callee(x)] if x.operation == "fusion" else {}
        return next(filter(None, (self._product(y, inside) for y in inside.values())), None)


def _callee(x: _Instruction) -> str:
    return x.attribute(r"\b(?:body|calls|to_apply)=(%[\w.-]+)")


def _arrays(shape: str) -> list[tuple[str, list[int]]]:
    """Returns the type and the sizes of each array in a shape, which may be a tuple."""
    return [(kind, list(map(int, re.findall(r"\d+", x)))) for kind, x in _ARRAY.findall(shape)]


def _bytes(shape: str) -> int:
    def bits(kind: str) -> int:
        return 8 if kind == "pred" else int(re.findall(r"\d+", kind)[0])

    return sum(math.prod(sizes) * bits(kind) // 8 for kind, sizes in _arrays(shape))
