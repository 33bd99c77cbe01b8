"""Where a chain's activations and weights lie in memory.

Activations are channels-last with their padding in place, so each row of a convolution's window
is one run of bytes. Weights are packed in the order that the kernel reads them.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.backends.native.chain import Chain, Layer, Pair, Pool, Shape, Window
from edge.backends.native.targets import Target

ALIGNMENT = 64
GROUP_BYTES = 4
# Sums wait for a pool in 64 bits, so that no average can overflow.
POOL_DTYPE = np.dtype(np.int64)


@dataclass(frozen=True)
class Buffer:
    """A block of scratch memory. `start` is the padded corner and `origin` the first real value."""

    start: int
    origin: int
    row_bytes: int
    column_bytes: int
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class LayerPlan:
    """`buffers` holds the convolution's result, then that of each pool in `pools`.

    A first max pool is done in registers instead, over `fused_pool` positions. One step of the
    convolution makes `tile_columns` columns of `tile_vectors` vectors of channels.
    """

    layer: Layer
    source: Buffer
    buffers: list[Buffer]
    shapes: list[Shape]
    fused_pool: Pair
    relu: bool
    pools: list[Pool]
    signed_inputs: bool
    vectors: int
    row_groups: int
    tile_vectors: int
    tile_columns: int
    weights_at: int
    bias_at: int
    multiplier_at: int


class Layout:
    """`constants` is shared by all threads; each works in its own copy of `scratch`."""

    def __init__(self, chain: Chain, target: Target) -> None:
        self.chain, self.target = chain, target
        self._constants, self._scratch = bytearray(), bytearray()
        first = chain.layers[0]
        source = self._buffer(first.input_shape, first)
        self.plans: list[LayerPlan] = []
        for layer, reader in zip(chain.layers, [*chain.layers[1:], None], strict=True):
            self.plans.append(self._plan(layer, source, reader))
            source = self.plans[-1].buffers[-1]
        self.constants, self.scratch = aligned(self._constants), aligned(self._scratch)
        del self._constants, self._scratch

    def _plan(self, layer: Layer, source: Buffer, reader: Layer | None) -> LayerPlan:
        lanes = self.target.lanes
        vectors = math.ceil(len(layer.weights) / lanes)
        shapes = [(rows, columns, vectors * lanes) for rows, columns, _ in layer.shapes]
        fused_pool, relu, pools = (1, 1), layer.relu, layer.pools
        if pools and self._fits_in_registers(pools[0]):
            fused_pool, relu = pools[0].window.size, relu or pools[0].relu
            pools, shapes = pools[1:], shapes[1:]
        row_groups = math.ceil(layer.window.size[1] * source.column_bytes / GROUP_BYTES)
        tile_vectors, tile_columns = self._tile(vectors, shapes[0][1], math.prod(fused_pool))
        # Adding the offset to every input adds offset x weights to the sum; it may wrap and unwrap.
        offset_sums = self.target.input_offset * layer.weights.sum(axis=(1, 2, 3), dtype=np.int64)
        spare = (0, vectors * lanes - len(layer.weights))
        return LayerPlan(
            layer=layer,
            source=source,
            buffers=[self._buffer(*each) for each in zip(shapes, [*pools, reader], strict=True)],
            shapes=shapes,
            fused_pool=fused_pool,
            relu=relu,
            pools=pools,
            signed_inputs=not (self.plans and self.plans[-1].layer.never_negative),
            vectors=vectors,
            row_groups=row_groups,
            tile_vectors=tile_vectors,
            tile_columns=tile_columns,
            weights_at=self._constant(
                self._packed(layer, source, row_groups, vectors, tile_vectors)
            ),
            bias_at=self._constant(np.pad(layer.bias - offset_sums, spare).astype(np.int32)),
            multiplier_at=self._constant(np.pad(layer.multiplier, spare)),
        )

    def _fits_in_registers(self, pool: Pool) -> bool:
        side_by_side = pool.window == Window(pool.window.size, stride=pool.window.size)
        return pool.kind == "max" and side_by_side and pool.window.area <= self.target.accumulators

    def _tile(self, vectors: int, columns: int, pool_area: int) -> Pair:
        """The tile with the least estimated time, in slots of one dot product."""

        def step_cost(tile_vectors: int, tile_columns: int) -> int:
            positions = tile_columns * pool_area
            # Bound by the dot products, by the loads that feed them, or by their latency.
            return max(tile_vectors * positions, 2 * tile_vectors + positions, 10) + 1

        def cost(tile: Pair) -> int:
            return sum(
                step_cost(min(tile[0], vectors - vector), min(tile[1], columns - column))
                for vector in range(0, vectors, tile[0])
                for column in range(0, columns, tile[1])
            )

        limit = self.target.accumulators // pool_area
        tiles = [
            (tile_vectors, tile_columns)
            for tile_vectors in range(1, min(vectors, limit) + 1)
            for tile_columns in range(1, min(columns, limit // tile_vectors) + 1)
            # Wide tiles hold their weights in registers too.
            if tile_vectors <= 4 or tile_columns * pool_area == 1
        ]
        return min(tiles, key=cost)

    def _packed(
        self, layer: Layer, source: Buffer, row_groups: int, vectors: int, tile_vectors: int
    ) -> NDArray[np.int8]:
        """As [tile of outputs][row][group of 4 inputs][output][4], zero wherever padded."""
        outputs, rows, _, channels = layer.weights.shape
        lanes = self.target.lanes
        spare = (
            (0, vectors * lanes - outputs),
            (0, 0),
            (0, 0),
            (0, source.column_bytes - channels),
        )
        runs = np.pad(layer.weights, spare).reshape(vectors * lanes, rows, -1)
        runs = np.pad(runs, ((0, 0), (0, 0), (0, row_groups * GROUP_BYTES - runs.shape[2])))
        groups = runs.reshape(vectors * lanes, -1, GROUP_BYTES)
        tiles = np.split(groups, range(tile_vectors * lanes, vectors * lanes, tile_vectors * lanes))
        return np.concatenate([tile.swapaxes(0, 1).ravel() for tile in tiles])

    def _buffer(self, shape: Shape, reader: Layer | Pool | None) -> Buffer:
        """Padded for its reader, and filled with the value that the reader ignores."""
        dtype: np.dtype[Any]
        if reader is None:
            window, dtype, padding = Window((1, 1)), np.dtype(np.float32), 0
        elif isinstance(reader, Layer):
            window, dtype, padding = reader.window, np.dtype(np.uint8), self.target.input_offset
        else:
            lowest = int(np.iinfo(POOL_DTYPE).min)
            window, dtype, padding = (
                reader.window,
                POOL_DTYPE,
                lowest if reader.kind == "max" else 0,
            )
        rows, columns = np.add(shape[:2], window.pad_before) + window.pad_after
        column_bytes = shape[2] * dtype.itemsize
        row_bytes = int(columns) * column_bytes
        # The last group of a row of weights may reach past the buffer's last value.
        filled = np.full(rows * columns * shape[2] + GROUP_BYTES, padding, dtype)
        start = _append(self._scratch, filled)
        origin = start + window.pad_before[0] * row_bytes + window.pad_before[1] * column_bytes
        return Buffer(start, origin, row_bytes, column_bytes, dtype)

    def _constant(self, values: NDArray[Any]) -> int:
        return _append(self._constants, values)


def aligned(content: bytearray | NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A copy that starts on a cache line."""
    room = np.empty(len(content) + ALIGNMENT, np.uint8)
    copy = room[-room.ctypes.data % ALIGNMENT :][: len(content)]
    copy[:] = np.frombuffer(content, np.uint8)
    return copy


def _append(memory: bytearray, values: NDArray[Any]) -> int:
    start = len(memory)
    memory += values.tobytes() + bytes(-values.nbytes % ALIGNMENT)
    return start
