"""The few LLVM IR idioms that the kernel is written in."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

Value = Any
I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()
POINTER = ir.PointerType()
vector = ir.VectorType


class Emitter:
    def __init__(self, function: ir.Function) -> None:
        self.ir = ir.IRBuilder(function.append_basic_block())

    def address(self, base: Value, offset_bytes: int = 0, *steps: tuple[Value, int]) -> Value:
        """base + offset + the sum of each index times its stride in bytes."""
        for index, stride_bytes in steps:
            base = self.ir.gep(base, [self.ir.mul(index, I64(stride_bytes))], source_etype=I8)
        return self.ir.gep(base, [I64(offset_bytes)], source_etype=I8) if offset_bytes else base

    def load(self, kind: ir.Type, base: Value, offset_bytes: int = 0) -> Value:
        return self.ir.load(self.address(base, offset_bytes), typ=kind, align=1)

    def store(self, value: Value, base: Value, offset_bytes: int = 0) -> None:
        self.ir.store(value, self.address(base, offset_bytes), align=1)

    def shuffle(self, value: Value, lanes: Sequence[int]) -> Value:
        return self.ir.shuffle_vector(value, value, vector(I32, len(lanes))(list(lanes)))

    def broadcast(self, value: Value, lanes: int) -> Value:
        single = self.ir.insert_element(vector(value.type, 1)(ir.Undefined), value, I32(0))
        return self.shuffle(single, [0] * lanes)

    def total(self, floats: Value) -> Value:
        """The sum of a vector whose length is a power of two."""
        while half := floats.type.count // 2:
            floats = self.ir.fadd(*(self.shuffle(floats, range(at, at + half)) for at in (0, half)))
        return self.ir.extract_element(floats, I32(0))

    def call(self, name: str, result: ir.Type, *arguments: Value) -> Value:
        module = self.ir.module
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.ir.call(function, arguments)

    def larger(self, first: Value, second: Value) -> Value:
        return self.ir.select(self.ir.icmp_signed(">", first, second), first, second)

    def limit(self, value: Value, comparison: str, bound: Value) -> Value:
        """A float where the comparison holds, else the bound. NaN gives the bound too."""
        return self.ir.select(self.ir.fcmp_ordered(comparison, value, bound), value, bound)

    def loop(self, count: int | Value, body: Callable[..., Any], *carried: Value) -> list[Value]:
        """Runs `body(index, *carried)`, which returns the next carried values.

        A count that is known only at run time must be at least 1.
        """
        if isinstance(count, int):
            if count <= 1:
                return list(body(I64(0), *carried) or () if count else carried)
            count = I64(count)
        before, start = self.ir.block, self.ir.append_basic_block()
        self.ir.branch(start)
        self.ir.position_at_end(start)
        phis = [self.ir.phi(value.type) for value in (I64(0), *carried)]
        results = list(body(*phis) or ())
        next_index = self.ir.add(phis[0], I64(1))
        for phi, first, later in zip(phis, (I64(0), *carried), (next_index, *results), strict=True):
            phi.add_incoming(first, before)
            phi.add_incoming(later, self.ir.block)
        after = self.ir.append_basic_block()
        self.ir.cbranch(self.ir.icmp_signed("<", next_index, count), start, after)
        self.ir.position_at_end(after)
        return results

    def in_pieces(self, total: int, size: int, body: Callable[[Value, int], None]) -> None:
        """Runs `body(first, count)` over whole pieces of `total`, then over what is left."""
        self.loop(total // size, lambda index: body(self.ir.mul(index, I64(size)), size))
        if rest := total % size:
            body(I64(total - rest), rest)


def splat(kind: ir.Type, lanes: int, value: float) -> Value:
    return vector(kind, lanes)([value] * lanes)
