"""Writes a whole network as one LLVM function, with every shape a constant."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import product

import numpy as np
from llvmlite import ir

from edge.backends.native.emitter import (
    F32,
    F64,
    I8,
    I32,
    I64,
    POINTER,
    Emitter,
    Value,
    splat,
    vector,
)
from edge.backends.native.layout import GROUP_BYTES, Buffer, LayerPlan, Layout

FUNCTION_NAME = "run_network"
C_TYPE = "void (*)(char *constants, char *scratch, char *inputs, char *outputs, int64_t rows)"
# Adding this to a small float rounds it half to even and leaves the integer in the low bits.
ROUNDING_BIAS = 1.5 * 2**23
UNROLLED_GROUPS = 4


def write_kernel(layout: Layout) -> ir.Module:
    module = ir.Module()
    signature = ir.FunctionType(ir.VoidType(), [POINTER] * 4 + [I64])
    function = ir.Function(module, signature, FUNCTION_NAME)
    for pointer in function.args[:4]:
        pointer.add_attribute("noalias")
    _Kernel(layout, function).write()
    return module


class _Kernel:
    def __init__(self, layout: Layout, function: ir.Function) -> None:
        self._layout, self._target, self._lanes = layout, layout.target, layout.target.lanes
        self._emit = Emitter(function)
        self._constants, self._scratch, self._inputs, self._outputs, self._rows = function.args

    def write(self) -> None:
        emit, chain = self._emit, self._layout.chain

        def one_window(index: Value) -> None:
            self._quantise_input(emit.address(self._inputs, 0, (index, 4 * chain.input_size)))
            for plan in self._layout.plans:
                self._convolve(plan)
                for number in range(len(plan.pools)):
                    self._pool(plan, number)
            self._write_output(emit.address(self._outputs, 0, (index, 4 * chain.output_size)))

        with emit.ir.if_then(emit.ir.icmp_signed(">", self._rows, I64(0))):
            emit.loop(self._rows, one_window)
        emit.ir.ret_void()

    def _quantise_input(self, inputs: Value) -> None:
        emit, first = self._emit, self._layout.plans[0]
        rows, columns, channels = first.layer.input_shape
        row_values, buffer = columns * channels, first.source
        mean, multiplier = self._input_statistics(inputs)

        def piece(row: Value, start: Value, count: int) -> None:
            source = emit.address(inputs, 0, (row, 4 * row_values), (start, 4))
            centred = emit.ir.fsub(
                emit.load(vector(F32, count), source), emit.broadcast(mean, count)
            )
            scaled = emit.ir.fmul(centred, emit.broadcast(multiplier, count))
            place = emit.address(self._scratch, buffer.origin, (row, buffer.row_bytes), (start, 1))
            emit.store(self._to_bytes(scaled, lowest=-128), place)

        emit.loop(rows, lambda row: emit.in_pieces(row_values, self._lanes, partial(piece, row)))

    def _input_statistics(self, inputs: Value) -> tuple[Value, Value]:
        """What to subtract from a window and multiply it by. Sums are in double precision."""
        emit, chain, width = self._emit, self._layout.chain, 2 * self._lanes
        if chain.epsilon is None:
            return F32(0), F32(chain.input_multiplier)

        def add(first: Value, count: int, totals: Value, squares: Value) -> list[Value]:
            loaded = emit.load(vector(F32, count), emit.address(inputs, 0, (first, 4)))
            lanes = vector(I32, width)([min(lane, count) for lane in range(width)])
            padded = emit.ir.shuffle_vector(loaded, loaded.type(None), lanes)
            values = emit.ir.fpext(padded, vector(F64, width))
            return [
                emit.ir.fadd(totals, values),
                emit.ir.fadd(squares, emit.ir.fmul(values, values)),
            ]

        whole, rest = divmod(chain.input_size, width)
        zeros = [splat(F64, width, 0)] * 2
        sums = emit.loop(
            whole, lambda nth, *sums: add(emit.ir.mul(nth, I64(width)), width, *sums), *zeros
        )
        if rest:
            sums = add(I64(whole * width), rest, *sums)
        mean, mean_square = (emit.ir.fdiv(emit.total(each), F64(chain.input_size)) for each in sums)
        variance = emit.limit(emit.ir.fsub(mean_square, emit.ir.fmul(mean, mean)), ">", F64(0))
        deviation = emit.call("llvm.sqrt.f64", F64, emit.ir.fadd(variance, F64(chain.epsilon)))
        multiplier = emit.ir.fdiv(F64(chain.input_multiplier), deviation)
        return emit.ir.fptrunc(mean, F32), emit.ir.fptrunc(multiplier, F32)

    def _convolve(self, plan: LayerPlan) -> None:
        emit, (rows, columns, _) = self._emit, plan.shapes[0]

        def channels(first_vector: Value, vectors: int) -> None:
            def row_of_tiles(row: Value) -> None:
                tile = partial(self._tile, plan, first_vector, vectors, row)
                emit.in_pieces(columns, plan.tile_columns, tile)

            emit.loop(rows, row_of_tiles)

        emit.in_pieces(plan.vectors, plan.tile_vectors, channels)

    def _tile(
        self,
        plan: LayerPlan,
        first_vector: Value,
        vectors: int,
        row: Value,
        column: Value,
        columns: int,
    ) -> None:
        """A block of columns and channels, from the bias to the next layer's input."""
        emit, source, (pool_rows, pool_columns) = self._emit, plan.source, plan.fused_pool
        row_step = plan.layer.window.stride[0] * source.row_bytes
        column_step = plan.layer.window.stride[1] * source.column_bytes
        corner = emit.address(
            self._scratch,
            source.start,
            (row, pool_rows * row_step),
            (column, pool_columns * column_step),
        )
        offsets = [
            down * row_step + (nth * pool_columns + across) * column_step
            for nth, down, across in product(range(columns), range(pool_rows), range(pool_columns))
        ]
        sums = self._accumulate(plan, first_vector, vectors, corner, offsets)
        pool_area = pool_rows * pool_columns
        for nth, nth_vector in product(range(columns), range(vectors)):
            pooled = reduce(emit.larger, sums[nth_vector::vectors][nth * pool_area :][:pool_area])
            place = row, emit.ir.add(column, I64(nth)), emit.ir.add(first_vector, I64(nth_vector))
            self._finish(plan, pooled, plan.relu, plan.buffers[0], *place)

    def _accumulate(
        self, plan: LayerPlan, first_vector: Value, vectors: int, corner: Value, offsets: list[int]
    ) -> list[Value]:
        """The sums for each offset from `corner` and each vector of channels, in that order."""
        emit, lanes = self._emit, self._lanes
        vector_bytes, window_rows = 4 * lanes, plan.layer.window.size[0]
        group_stride, as_bytes = vectors * vector_bytes, vector(I8, vector_bytes)
        per_vector = window_rows * plan.row_groups * vector_bytes
        all_weights = emit.address(self._constants, plan.weights_at, (first_vector, per_vector))

        def groups(inputs: Value, weights: Value, count: int, sums: Sequence[Value]) -> list[Value]:
            sums = list(sums)
            for group in range(count):
                loaded = [
                    emit.load(as_bytes, weights, group * group_stride + nth * vector_bytes)
                    for nth in range(vectors)
                ]
                for position, offset in enumerate(offsets):
                    four = emit.load(I32, inputs, offset + group * GROUP_BYTES)
                    spread = emit.ir.bitcast(emit.broadcast(four, lanes), as_bytes)
                    for at, each in enumerate(loaded, start=position * vectors):
                        sums[at] = self._target.dot(
                            emit, sums[at], spread, each, plan.signed_inputs
                        )
            return sums

        def window_row(row: Value, *sums: Value) -> list[Value]:
            inputs = emit.address(corner, 0, (row, plan.source.row_bytes))
            weights = emit.address(all_weights, 0, (row, plan.row_groups * group_stride))
            if plan.row_groups <= UNROLLED_GROUPS:
                return groups(inputs, weights, plan.row_groups, sums)

            def one_group(index: Value, *sums: Value) -> list[Value]:
                here = emit.address(inputs, 0, (index, GROUP_BYTES))
                return groups(here, emit.address(weights, 0, (index, group_stride)), 1, sums)

            return emit.loop(plan.row_groups, one_group, *sums)

        bias = emit.address(self._constants, plan.bias_at, (first_vector, vector_bytes))
        biases = [emit.load(vector(I32, lanes), bias, nth * vector_bytes) for nth in range(vectors)]
        return emit.loop(window_rows, window_row, *biases * len(offsets))

    def _pool(self, plan: LayerPlan, number: int) -> None:
        emit, pool, (source, result) = self._emit, plan.pools[number], plan.buffers[number:][:2]
        (rows, columns, _), window = plan.shapes[number + 1], pool.window
        sums, vector_bytes = vector(I64, self._lanes), self._lanes * source.dtype.itemsize
        combine = emit.larger if pool.kind == "max" else emit.ir.add
        nothing = splat(I64, self._lanes, -(2**63) if pool.kind == "max" else 0)

        def one(row: Value, column: Value, nth_vector: Value) -> None:
            corner = emit.address(
                self._scratch,
                source.start,
                (row, window.stride[0] * source.row_bytes),
                (column, window.stride[1] * source.column_bytes),
                (nth_vector, vector_bytes),
            )

            def take(down: Value, across: Value, total: Value) -> list[Value]:
                at = emit.address(
                    corner, 0, (down, source.row_bytes), (across, source.column_bytes)
                )
                return [combine(total, emit.load(sums, at))]

            (total,) = emit.loop(
                window.size[0],
                lambda down, total: emit.loop(window.size[1], partial(take, down), total),
                nothing,
            )
            self._finish(plan, total, pool.relu, result, row, column, nth_vector)

        emit.loop(
            rows,
            lambda row: emit.loop(
                columns, lambda column: emit.loop(plan.vectors, partial(one, row, column))
            ),
        )

    def _finish(
        self,
        plan: LayerPlan,
        sums: Value,
        relu: bool,
        buffer: Buffer,
        row: Value,
        column: Value,
        nth_vector: Value,
    ) -> None:
        """Stores a vector of sums in the form that the buffer's reader takes."""
        emit, lanes = self._emit, self._lanes
        quantised = buffer.dtype == np.uint8
        if relu and not quantised:  # Otherwise the clamp does it for nothing.
            sums = emit.larger(sums, sums.type(None))
        if buffer is not plan.buffers[-1]:
            value = emit.ir.sext(sums, vector(I64, lanes)) if sums.type.element == I32 else sums
        else:
            multipliers = emit.address(self._constants, plan.multiplier_at, (nth_vector, 4 * lanes))
            floats = vector(F32, lanes)
            value = emit.ir.fmul(emit.ir.sitofp(sums, floats), emit.load(floats, multipliers))
            if quantised:
                value = self._to_bytes(value, lowest=0 if relu else -128)
        steps = (
            (row, buffer.row_bytes),
            (column, buffer.column_bytes),
            (nth_vector, lanes * buffer.dtype.itemsize),
        )
        emit.store(value, emit.address(self._scratch, buffer.origin, *steps))

    def _to_bytes(self, values: Value, lowest: int) -> Value:
        emit, lanes = self._emit, values.type.count
        values = emit.limit(values, ">", splat(F32, lanes, lowest))
        values = emit.limit(values, "<", splat(F32, lanes, 127))
        rounded = emit.ir.fadd(values, splat(F32, lanes, ROUNDING_BIAS + self._target.input_offset))
        return emit.ir.trunc(emit.ir.bitcast(rounded, vector(I32, lanes)), vector(I8, lanes))

    def _write_output(self, outputs: Value) -> None:
        emit, count = self._emit, self._layout.chain.output_size
        origin = self._layout.plans[-1].buffers[-1].origin
        values = [emit.load(F32, self._scratch, origin + 4 * nth) for nth in range(count)]
        if self._layout.chain.softmax:
            largest = reduce(lambda one, other: emit.limit(one, ">", other), values)
            values = [
                emit.call("llvm.exp.f32", F32, emit.ir.fsub(each, largest)) for each in values
            ]
            total = reduce(emit.ir.fadd, values)
            values = [emit.ir.fdiv(each, total) for each in values]
        for nth, value in enumerate(values):
            emit.store(value, outputs, 4 * nth)
