"""Explicit vectors for numba kernels.

LLVM will not keep a tile of sums in registers, nor turn a comparison into a bit mask, from scalar
loops. This module gives kernels a `Vector` value and a few operations on it. They are portable
LLVM instructions: LLVM splits a vector over as many registers as the processor needs.

Nothing here checks bounds, and arrays are addressed by flat position, so they must be contiguous.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model


def _vector_bytes() -> int:
    # Numba keys its cache by these same features, so a cached kernel has the same width.
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 128 if "+avx512f" in features else 64


VECTOR_BYTES = _vector_bytes()  # two registers on x86-64, four on Arm

SQUARE = 8  # the side of the block that `transpose_square` turns

SLOTS = 2 * SQUARE  # the length of the columns that `sort_columns` sorts


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _vector_of(dtype: Any) -> Vector:
    return Vector(dtype, VECTOR_BYTES * 8 // dtype.bitwidth)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, lanes: int) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    vector = ir.VectorType(context.get_value_type(kind.dtype), lanes)
    return builder.bitcast(first, vector.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(
        left, right, ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    )


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), vectors
    )


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's elements a vector holds."""
    count = _vector_of(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    vector = _vector_of(array.dtype)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(
            _address(context, builder, array, args[0], args[1], vector.lanes), align=1
        )

    return vector(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], vector.lanes)
        builder.store(args[2], address, align=1)

    return types.void(array, types.intp, _vector_of(array.dtype)), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for an element's line in the second cache. A position outside the array does no harm."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], 1)
        word = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(function, [pointer, word(0), word(2), word(1)])

    return types.void(array, types.intp), generate


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """A vector of the array's type with `value` in every lane."""
    vector = _vector_of(array.dtype)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
        first = builder.insert_element(empty, args[1], ir.IntType(32)(0))
        return _shuffle(builder, first, empty, [0] * vector.lanes)

    return vector(array, array.dtype), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can: for filters, never for a canonical formula."""
    return a(a, b, c), lambda _, builder, __, args: _call(builder, "fmuladd", *args)


@intrinsic
def add_pair_products(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """Each lane of a and b holds two 16-bit integers. Add their two products to the lane's sum."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        count = 2 * sums.lanes
        halves, wide = (ir.VectorType(ir.IntType(size), count) for size in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(x, halves), wide) for x in args[1:]))
        even, odd = (_shuffle(builder, products, products, [*range(i, count, 2)]) for i in (0, 1))
        return builder.add(args[0], builder.add(even, odd))

    return sums(sums, a, b), generate


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return a(a), lambda _, builder, __, args: _call(builder, "fabs", *args)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison's outcome as an integer, lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args), *args)

    return a(a, b), generate


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return a(a, b), generate


@intrinsic
def counters(_: Any, array: Any) -> Any:
    """Zeros, one for each lane of the array's vectors, for `count_true`."""
    vector = _vector_of(types.Integer.from_bitwidth(array.dtype.bitwidth))
    return vector(array), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def count_true(_: Any, counts: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.sub(args[0], builder.sext(args[1], args[0].type))

    return counts(counts, mask), generate


@intrinsic
def total(_: Any, counts: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) > 0:
            low = _shuffle(builder, value, value, list(range(half)))
            value = builder.add(low, _shuffle(builder, value, value, list(range(half, 2 * half))))
        first = builder.extract_element(value, ir.IntType(32)(0))
        return context.cast(builder, first, counts.dtype, types.int64)

    return types.int64(counts), generate


@intrinsic
def order_pairs(_: Any, vector: Any) -> Any:
    """Put lanes 0 and 1 in order, lanes 2 and 3, and so on."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        # In this order each shuffle stays within 128 bits, where it is cheapest.
        half = vector.lanes // 2
        firsts = [lane + offset for lane in range(0, half, 2) for offset in (0, half)]
        a = _shuffle(builder, args[0], args[0], firsts)
        b = _shuffle(builder, args[0], args[0], [lane + 1 for lane in firsts])
        low, high = (builder.select(builder.fcmp_ordered(test, a, b), a, b) for test in "<>")
        back = [firsts.index(lane & ~1) + half * (lane & 1) for lane in range(vector.lanes)]
        return _shuffle(builder, low, high, back)

    return vector(vector), generate


def _turned(builder: Any, rows: list[Any]) -> list[Any]:
    for size in (4, 2, 1):  # swap the off-diagonal blocks of each size
        upper = [SQUARE + c - size if c & size else c for c in range(SQUARE)]
        lower = [SQUARE + c if c & size else c + size for c in range(SQUARE)]
        rows = [
            _shuffle(builder, rows[i & ~size], rows[i | size], lower if i & size else upper)
            for i in range(SQUARE)
        ]
    return rows


def _network(first: int, count: int) -> Iterator[tuple[int, int]]:
    """The exchanges of Batcher's odd-even merge sort."""

    def merge(start: int, step: int) -> Iterator[tuple[int, int]]:
        if 2 * step >= count:
            yield start, start + step
            return
        yield from merge(start, 2 * step)
        yield from merge(start + step, 2 * step)
        yield from ((i, i + step) for i in range(start + step, first + count - step, 2 * step))

    if count > 1:
        yield from _network(first, count // 2)
        yield from _network(first + count // 2, count // 2)
        yield from merge(first, 1)


@intrinsic
def sort_columns(_: Any, table: Any, first: Any, step: Any, out: Any, starts: Any) -> Any:
    """Sort SQUARE columns of unsigned integers, from column `first` on, and fill them with ones.

    Rows lie `step` apart. Column c is written to `out` at starts[c], all SLOTS of it, in turn.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        def offset(by: Any, times: int) -> Any:
            return builder.add(args[1], builder.mul(by, by.type(times)))

        rows = []
        for slot in range(SLOTS):
            address = _address(context, builder, table, args[0], offset(args[2], slot), SQUARE)
            rows.append(builder.load(address, align=1))
            builder.store(ir.Constant(rows[0].type, -1), address, align=1)
        for i, j in _network(0, SLOTS):
            is_less = builder.icmp_unsigned("<", a := rows[i], b := rows[j])
            rows[i] = builder.select(is_less, a, b)
            rows[j] = builder.select(is_less, b, a)
        halves = _turned(builder, rows[:SQUARE]), _turned(builder, rows[SQUARE:])
        for column in range(SQUARE):
            place = _address(context, builder, starts, args[4], offset(args[1].type(1), column), 1)
            start = builder.extract_element(builder.load(place, align=1), ir.IntType(32)(0))
            for half, turned in enumerate(halves):
                at = builder.add(builder.zext(start, args[1].type), args[1].type(half * SQUARE))
                address = _address(context, builder, out, args[3], at, SQUARE)
                builder.store(turned[column], address, align=1)

    return types.void(table, types.intp, types.intp, out, starts), generate


@intrinsic
def transpose_square(_: Any, source: Any, at: Any, step: Any, out: Any, to: Any, hop: Any) -> Any:
    """Turn the block at `at`, whose rows lie `step` apart, into `to`, with rows `hop` apart."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        def row(kind: Any, block: Any, index: int) -> Any:
            array, first, stride = block
            position = builder.add(first, builder.mul(stride, stride.type(index)))
            return _address(context, builder, kind, array, position, SQUARE)

        rows = [builder.load(row(source, args[:3], i), align=1) for i in range(SQUARE)]
        rows = _turned(builder, rows)
        for i in range(SQUARE):
            builder.store(rows[i], row(out, args[3:], i), align=1)

    return types.void(source, types.intp, types.intp, out, types.intp, types.intp), generate


def _binary(emit: Callable[..., Any], *, is_test: bool = False) -> Any:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        result = Vector(types.boolean, a.lanes) if is_test else a
        return result(a, a), lambda _, builder, __, args: emit(builder, *args)

    return apply


def _operator(symbol: Any, apply: Any) -> None:
    @overload(symbol, jit_options={"forceinline": True})
    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


def _test(relation: str) -> Any:
    return _binary(lambda builder, a, b: builder.fcmp_ordered(relation, a, b), is_test=True)


def _arithmetic(name: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        is_whole = isinstance(a.type.element, ir.IntType)
        return getattr(builder, name if is_whole else f"f{name}")(a, b)

    return _binary(emit)


_operator(operator.add, _arithmetic("add"))

_operator(operator.sub, _arithmetic("sub"))

_operator(operator.mul, _arithmetic("mul"))

_operator(operator.lt, _test("<"))

_operator(operator.le, _test("<="))
