"""A vector of float32 values that kernels hold in registers.

Numba vectorises a loop only through memory, which is several times slower for Gaussians. LLVM
splits this type into whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from escuta.jit import inlined

LANES = 32

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS = ir.Constant(_INTS, [23] * LANES)
_EXPONENT_BIAS = ir.Constant(_INTS, [127] * LANES)

Lanes = Any
"""Stands in annotations for the vector, which exists only inside kernels."""


def rows(count: int) -> np.ndarray:
    """Zeroed rows for `load` and `store`, aligned so that none straddles cache lines."""
    spare = np.zeros((count + 1) * LANES, np.float32)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + count * LANES].reshape(count, LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    """Repeat a number in every lane; leave a vector as it is."""
    if value_type == _lanes:
        return value
    number = context.cast(builder, value, value_type, types.float32)
    undefined = ir.Constant(_FLOATS, ir.Undefined)
    first = builder.insert_element(undefined, number, ir.Constant(ir.IntType(32), 0))
    return builder.shuffle_vector(first, undefined, ir.Constant(_INTS, [0] * LANES))


def _lanewise(emit: Callable[..., Any], *operand_types: Any) -> tuple[Any, Callable[..., Any]]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_vector(context, builder, *operand) for operand in operands))

    return _lanes(*operand_types), generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, operands)

    return emit


def _row_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [values[1]])


def _holds_rows(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """Read one row of a contiguous float32 array whose last axis has LANES values."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return (_lanes(array, types.intp), generate) if _holds_rows(array) else None


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row_address(context, builder, signature, values), align=4)

    return (types.void(array, types.intp, _lanes), generate) if _holds_rows(array) else None


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    return _lanewise(lambda builder, a: a, number)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return _lanewise(_llvm("fmuladd"), a, b, c)


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(_choose(">"), a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(_choose("<"), a, b)


@intrinsic
def shift_down(typing: Any, a: Any) -> Any:
    """Give each lane the value of the next, and the last one 0."""
    order = ir.Constant(_INTS, list(range(1, LANES + 1)))
    return _lanewise(lambda b, a: b.shuffle_vector(a, ir.Constant(_FLOATS, None), order), a)


def _define_operator(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b), a, b)

    @overload(python_operator, jit_options={"forceinline": True, "no_cpython_wrapper": True})
    def select(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if _lanes in (a, b) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def _round(typing: Any, a: Any) -> Any:
    return _lanewise(_llvm("rint"), a)


@intrinsic
def _power_of_two(typing: Any, whole: Any) -> Any:
    def emit(builder: Any, whole: Any) -> Any:
        exponent = builder.add(builder.fptosi(whole, _INTS), _EXPONENT_BIAS)
        return builder.bitcast(builder.shl(exponent, _MANTISSA_BITS), _FLOATS)

    return _lanewise(emit, whole)


@intrinsic
def _floor_log2(typing: Any, positive: Any) -> Any:
    def emit(builder: Any, positive: Any) -> Any:
        exponent = builder.lshr(builder.bitcast(positive, _INTS), _MANTISSA_BITS)
        return builder.sitofp(builder.sub(exponent, _EXPONENT_BIAS), _FLOATS)

    return _lanewise(emit, positive)


_LN2 = 0.6931471805599453


@inlined
def exp(x: Lanes) -> Lanes:
    """e**x for x <= 0, to 4e-6 of its value; it stays at e**-60 below that, clear of denormals."""
    x = maximum(x, -60.0)
    twos = _round(x * (1 / _LN2))
    rest = multiply_add(twos, -_LN2, x)
    series = multiply_add(rest, 1 / 120, 1 / 24)
    series = multiply_add(series, rest, 1 / 6)
    series = multiply_add(series, rest, 1 / 2)
    series = multiply_add(series, rest, 1.0)
    return multiply_add(series, rest, 1.0) * _power_of_two(twos)


@inlined
def log(x: Lanes) -> Lanes:
    """ln x for normal x > 0, to 2e-6: ln m = 2 atanh((m - 1) / (m + 1)) for the mantissa m."""
    twos = _floor_log2(x * 2**0.5)
    mantissa = x * _power_of_two(0.0 - twos)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = multiply_add(multiply_add(square, 2 / 5, 2 / 3), square, 2.0)
    return multiply_add(twos, _LN2, series * ratio)


_TILE = 64  # rows turned at a time: few enough for the nearest cache, enough to fill its lines


@inlined
def from_frames(table: np.ndarray, start: int, out: np.ndarray) -> None:
    """Turn the frames of `table` from `start` on into lanes; those past its end are 0."""
    frames, columns = min(LANES, len(table) - start), min(len(out), table.shape[1])
    for base in range(0, columns, _TILE):
        tile = out[base : min(base + _TILE, columns)]
        for lane in range(LANES):
            row = table[start + min(lane, frames - 1), base:]
            for k in range(len(tile)):
                tile[k, lane] = row[k] if lane < frames else 0.0


@inlined
def to_frames(block: np.ndarray, out: np.ndarray, column: int) -> None:
    """Turn lanes into the frames of `out`, from `column` on."""
    for base in range(0, len(block), _TILE):
        tile = block[base : base + _TILE]
        for lane in range(min(LANES, len(out))):
            row = out[lane, column + base :]
            for k in range(len(tile)):
                row[k] = tile[k, lane]


@inlined
def keep_largest(ranks: Any, count: int, value: Lanes) -> None:
    """Insert `value` among the first `count` rows of `ranks`, which descend in each lane."""
    for rank in range(count):
        held = load(ranks, rank)
        store(ranks, rank, maximum(held, value))
        value = minimum(held, value)
