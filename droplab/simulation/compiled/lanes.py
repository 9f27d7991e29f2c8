"""Short vectors for Numba, so that a kernel holds many seeds in registers.

Numba's own vectoriser keeps running sums in memory. LLVM cuts these vectors to whatever width the
processor has, so nothing here is tied to one.

An `intrinsic` runs while Numba compiles, on the *types* of its arguments. It returns its signature,
written as `result(arguments)`, and a function `emit` that writes its LLVM instructions. A kernel
calls it on values, and leaves out the first argument, `typing`.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder as Builder
from llvmlite.ir import Value
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext as Target
from numba.core.datamodel import DataModelManager
from numba.core.typing.templates import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

Values = Sequence[Value]
Typed = tuple[Signature, Callable]  #: what an intrinsic returns: its types, and what emits its code
SEEDS = 32  #: lanes in a vector of floats or of 32-bit words
GENERATORS = 4  #: lanes in a vector of 64-bit words
ALIGNMENT = 4  #: in bytes: all that a vector's address is sure to have
intrinsic: Any = extending.intrinsic  # its annotations count a first argument that callers omit


class Vector(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        self.count = GENERATORS if dtype == types.uint64 else SEEDS
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        entry = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(entry, vector.count))


def _address(context: Target, builder: Builder, signature: Signature, arguments: Values) -> Value:
    """The address of `array[index]`, which are the first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    offsets = [context.cast(builder, value, kind, types.intp) for value, kind in index]
    address = cgutils.get_item_pointer(context, builder, array_type, array, offsets)
    return builder.bitcast(address, context.get_value_type(Vector(array_type.dtype)).as_pointer())


def _as_vector(
    context: Target, builder: Builder, value: Value, kind: types.Type, vector: Vector
) -> Value:
    """A vector as it is, or a number in every lane."""
    if isinstance(kind, Vector):
        return value
    zeros = ir.Constant(context.get_value_type(vector), None)
    entry = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(zeros, entry, cgutils.int32_t(0))
    always_lane_0 = ir.VectorType(cgutils.int32_t, vector.count)(None)
    return builder.shuffle_vector(first, zeros, always_lane_0)


@intrinsic
def load(typing: object, array: types.Array, index: types.BaseTuple) -> Typed:
    """The vector that starts at `array[index]`."""

    def emit(context: Target, builder: Builder, signature: Signature, arguments: Values) -> Value:
        address = _address(context, builder, signature, arguments)
        vector = context.get_value_type(signature.return_type)
        return builder.load(address, align=ALIGNMENT, typ=vector)

    return Vector(array.dtype)(array, index), emit


@intrinsic
def store(typing: object, array: types.Array, index: types.BaseTuple, value: Vector) -> Typed:
    """Write a vector from `array[index]` on."""

    def emit(context: Target, builder: Builder, signature: Signature, arguments: Values) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], address, align=ALIGNMENT)

    return types.none(array, index, value), emit


@intrinsic
def prefetch(typing: object, array: types.Array, index: types.BaseTuple) -> Typed:
    """Start to bring `array[index]` into the cache, without waiting for it."""

    def emit(context: Target, builder: Builder, signature: Signature, arguments: Values) -> None:
        address = _address(context, builder, signature, arguments)
        address = builder.bitcast(address, cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (0, 2, 1)]  # to read; soon; data and not code
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *hints)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *hints])

    return types.none(array, index), emit


@intrinsic
def full(typing: object, number: types.Type) -> Typed:
    """The same number in every lane."""

    def emit(context: Target, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return _as_vector(context, builder, arguments[0], number, signature.return_type)

    return Vector(number)(number), emit


@intrinsic
def lane(typing: object, vector: Vector, position: types.Type) -> Typed:
    """One entry of a vector."""

    def emit(context: Target, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, position), emit


@intrinsic
def interleave(typing: object, first: Vector, second: Vector) -> Typed:
    """From (a0, a1, a2, a3) and (b0, b1, b2, b3) to (a0, b0, a1, b1) and (a2, b2, a3, b3)."""

    def emit(context: Target, builder: Builder, signature: Signature, arguments: Values) -> Value:
        count = first.count
        # A shuffle numbers the second vector's lanes from `count` on.
        turns = [lane + other for lane in range(count) for other in (0, count)]
        picks = map(ir.VectorType(cgutils.int32_t, count), (turns[:count], turns[count:]))
        halves = [builder.shuffle_vector(*arguments, pick) for pick in picks]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(first, 2)(first, second), emit


@intrinsic
def masked(typing: object, value: Vector, words: Vector, largest: types.Type) -> Typed:
    """`value` in the lanes whose word is at most `largest`, and 0 in the others."""

    def emit(context: Target, builder: Builder, signature: Signature, arguments: Values) -> Value:
        limit = _as_vector(context, builder, arguments[2], largest, words)
        kept = builder.icmp_unsigned("<=", arguments[1], limit)
        zeros = arguments[0].type(None)
        return builder.select(kept, arguments[0], zeros)

    return value(value, words, largest), emit


def _define(operation: Callable, on_floats: str, on_words: str) -> None:
    """Let `operation` take a vector on its left, and a vector or a number on its right.

    The two names are those of LLVM's instructions; floats have none for the operations on bits.
    """

    @type_callable(operation)
    def result_type(context: Any) -> Callable:
        return lambda left, right: left if isinstance(left, Vector) else None

    @lower_builtin(operation, Vector, types.Any)
    def emit(context: Target, builder: Builder, signature: Signature, arguments: Values) -> Value:
        left, right = signature.args
        other = _as_vector(context, builder, arguments[1], right, left)
        if left.dtype == types.float64:  # "contract" allows fused multiply-adds
            return getattr(builder, on_floats)(arguments[0], other, flags=["contract"])
        return getattr(builder, on_words)(arguments[0], other)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.xor, "", "xor")
_define(operator.lshift, "", "shl")
_define(operator.rshift, "", "lshr")
