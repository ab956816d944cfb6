"""The custom operator through which autograd and torch.compile see a product."""
from __future__ import annotations

from typing import Any, Callable

import torch
from torch.autograd import forward_ad

from ._arrays import Array, multiply, usual_output
from ._product import OUTPUTS, Options, shape_of_b, shape_of_product
from ._torch_frames import compute

# ---- The operator ----

_DIFFERENTIABLE = ("a", "b", "bias", "addend")
INPUTS = (*_DIFFERENTIABLE, "bias_m", "scale_m", "scale_n", "derivative_at", "b2", "bias2", "scale_n2",
          "epilogue_data")
_INPUTS = (*INPUTS, "scale_a", "scale_b")


def schema_of(inputs: tuple[str, ...]) -> str:
    return ("(Tensor a, Tensor b, " + "".join(f"Tensor? {name}, " for name in inputs[2:])
            + "float alpha, float beta, str? activation, str precision, bool batch_invariant, str? epilogue, "
            "int sm_limit, float gate_limit, SymInt[]? packing, ScalarType out_dtype, ScalarType? z_dtype) "
            "-> (Tensor, Tensor)")


def options_of(arguments: tuple[Any, ...]) -> Options:
    """Among an operator's arguments, where the packing is a list."""
    options = Options(*arguments[-len(Options._fields) - 2:-2])
    return options._replace(packing=tuple(options.packing)) if options.packing else options


def _empty_outputs(*arguments: Any) -> tuple[Array, Array]:
    """The product and z, which has no elements unless its type is given."""
    a, b, *_, out_dtype, z_dtype = arguments
    shape = shape_of_product(a.shape, shape_of_b(b.shape, options_of(arguments)))
    return a.new_empty(shape, dtype=out_dtype), a.new_empty(0 if z_dtype is None else shape, dtype=z_dtype or out_dtype)


def _compute(*arguments: Any) -> tuple[Array, Array]:
    out, z = _empty_outputs(*arguments)
    arrays = {name: array for name, array in zip(_INPUTS, arguments) if array is not None}
    arrays.update({"out": out} if arguments[-1] is None else {"out": out, "save_z": z})
    compute(multiply, arrays, options_of(arguments), None)
    return out, z


operator = torch.library.custom_op("gemmlet::matmul", _compute, mutates_args=(), schema=schema_of(_INPUTS))
operator.register_fake(_empty_outputs)


# ---- Autograd ----

def keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Array, Array]) -> None:
    """Also saves any tensors that stand between the usual ones and the options."""
    first_option = len(inputs) - len(Options._fields) - 2
    ctx.options = Options(*inputs[first_option:-2])
    others = (ctx.options.epilogue, ctx.options.packing, *inputs[len(_DIFFERENTIABLE):len(INPUTS)])
    ctx.is_plain = all(x is None for x in others)
    ctx.terms = [None if x is None else (x.shape, x.dtype) for x in inputs[2:len(_DIFFERENTIABLE)]]
    ctx.saves_z = inputs[-1] is not None
    ctx.save_for_backward(inputs[0], inputs[1], output[1], *inputs[len(INPUTS):first_option])
    ctx.set_materialize_grads(False)


def _keep_dense(ctx: Any, inputs: tuple[Any, ...], output: tuple[Array, Array]) -> None:
    keep(ctx, inputs, output)
    ctx.is_plain &= inputs[_INPUTS.index("scale_a")] is None


def _through_activation(activation: str | None, gradient: Array, z: Array) -> Array:
    if activation == "relu":
        return torch.ops.aten.threshold_backward(gradient, z, 0)
    if activation == "silu":
        if not torch.is_grad_enabled():
            return torch.ops.aten.silu_backward(gradient, z)  # which has no derivative of its own
        sigmoid = torch.sigmoid(z)
        return gradient * sigmoid * (1 + z * (1 - sigmoid))
    return torch.ops.aten.gelu_backward(gradient, z, approximate="tanh" if activation == "gelu_tanh" else "none")


def _in_memory(gradient: Array) -> Array:
    """Autograd may pass zeros that have no memory, which become None, or values that it has yet to negate."""
    return None if gradient is None or gradient._is_zerotensor() else gradient.resolve_neg()


def gradient_of_z(ctx: Any, z: Array, gradient: Array, z_gradient: Array) -> Array:
    """From those of the operator's two outputs. Any of the three may be None."""
    if not ctx.is_plain or (ctx.options.activation and not ctx.saves_z):
        raise NotImplementedError("gemmlet differentiates a product with a bias, an addend and an activation, but "
                                  "not with scales, Weights, bias_m, a gate, derivative_at or an epilogue of your own")
    gradient, z_gradient = _in_memory(gradient), _in_memory(z_gradient)
    if gradient is not None and ctx.options.activation:
        gradient = _through_activation(ctx.options.activation, gradient, z.to(gradient.dtype))
    if z_gradient is not None and ctx.saves_z:
        gradient = z_gradient if gradient is None else gradient + z_gradient
    return gradient


def gradient_of_bias(ctx: Any, gradient: Array) -> Array:
    """Sums in at least f32, since an f32 bias can take a sum that would overflow f16."""
    shape, dtype = ctx.terms[0]
    return gradient.sum(-2, dtype=torch.promote_types(gradient.dtype, torch.float32)).sum_to_size(shape).to(dtype)


def gradient_of_addend(ctx: Any, gradient: Array) -> Array:
    shape, dtype = ctx.terms[1]
    return (gradient.to(torch.promote_types(gradient.dtype, dtype)) * ctx.options.beta).sum_to_size(shape).to(dtype)


def _backward(ctx: Any, gradient: Array, z_gradient: Array) -> tuple[Array, ...]:
    a, b, z, *_ = ctx.saved_tensors
    gradient = gradient_of_z(ctx, z, gradient, z_gradient)
    results = [None] * len(ctx.needs_input_grad)
    if gradient is None:
        return tuple(results)
    needs_a, needs_b, needs_bias, needs_addend = ctx.needs_input_grad[:len(_DIFFERENTIABLE)]
    if needs_addend:
        results[3] = gradient_of_addend(ctx, gradient)

    def product(left: Array, right: Array) -> Array:
        options = ctx.options._replace(beta=0.0, activation=None)
        return _call_operator({"a": left, "b": right}, options, a.dtype)[0]

    left, right = a if a.dim() > 1 else a[None], b if b.dim() > 1 else b[:, None]
    gradient = gradient if b.dim() > 1 else gradient.unsqueeze(-1)
    gradient = gradient if a.dim() > 1 else gradient.unsqueeze(-2)
    if needs_bias:
        results[2] = gradient_of_bias(ctx, gradient)
    gradient = gradient.to(a.dtype)
    if needs_a:
        results[0] = product(gradient, right.mT).sum_to_size(left.shape).reshape(a.shape)
    if needs_b and right.dim() == 2:  # one product over the whole batch, which rounds once
        left, gradient = left.flatten(0, -2), gradient.flatten(0, -2)
    if needs_b:
        results[1] = product(left.mT, gradient).sum_to_size(right.shape).reshape(b.shape)
    return tuple(results)


def with_autograd(custom: Any, inputs: tuple[str, ...], forward: Callable[..., Any], save: Callable[..., None],
                  backward: Callable[..., Any]) -> Callable[..., Any]:
    """Gives an operator its backward pass, and returns a way to call it. Eager calls go round its slow dispatch."""
    def forward_and_save(ctx: Any, *arguments: Any) -> Any:
        outputs = forward(*arguments)
        save(ctx, arguments, outputs)
        return outputs

    custom.register_autograd(backward, setup_context=save)
    function: Any = type("Gemmlet", (torch.autograd.Function,),
                         {"forward": staticmethod(forward_and_save), "backward": staticmethod(backward)})

    def call(arrays: dict[str, Array], options: Options, out_dtype: Any, z_dtype: Any = None) -> Any:
        way = custom if not is_eager(arrays) else function.apply if is_recorded(arrays) else forward
        return way(*[arrays.get(name) for name in inputs], *options, out_dtype, z_dtype)

    return call


_call_operator = with_autograd(operator, _INPUTS, _compute, _keep_dense, _backward)

_ORDINARY = {torch.Tensor, torch.nn.Parameter}


def _is_traced() -> bool:
    return bool(torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack())


def is_recorded(arrays: dict[str, Array]) -> bool:
    """By autograd. Refuses what that cannot follow, and any array that is not a tensor."""
    for name, x in arrays.items():
        if not isinstance(x, torch.Tensor):
            raise TypeError(f"{name} is a {type(x).__name__}, but {next(iter(arrays))} is a tensor")
    records = torch.is_grad_enabled() and any([x.requires_grad for x in arrays.values()])
    if records and ("out" in arrays or "save_z" in arrays):
        raise ValueError("autograd cannot follow a product into out or save_z")
    if forward_ad._current_level >= 0 and any([forward_ad.unpack_dual(x).tangent is not None for x in arrays.values()]):
        raise NotImplementedError("gemmlet has no forward-mode derivatives")
    return records


def is_eager(arrays: dict[str, Array]) -> bool:
    return not _is_traced() and _ORDINARY.issuperset(map(type, arrays.values()))


def usual_dtype(arrays: dict[str, Array]) -> Any:
    return getattr(torch, usual_output(str(arrays["a"].dtype)[6:], "scale_m" in arrays or "scale_n" in arrays))


def compute_now(course: Callable[..., Array], arrays: dict[str, Array], options: Options, out_dtype: Any) -> Array:
    result = compute(course, arrays, options, out_dtype)
    for name in OUTPUTS:
        if name in arrays:
            torch.autograd.graph.increment_version(arrays[name])
    return result


def multiply_tensors(arrays: dict[str, Array], options: Options, out_dtype: Any) -> Array:
    """A call that nothing records goes round the operator, whose dispatch would take most of its time."""
    records = is_recorded(arrays)
    if not records and is_eager(arrays):
        return compute_now(multiply, arrays, options, out_dtype)

    out, saved = arrays.get("out"), arrays.get("save_z")
    out_dtype = out.dtype if out is not None else out_dtype or usual_dtype(arrays)
    z_dtype = saved.dtype if saved is not None else out_dtype if records and options.activation else None
    result, z = _call_operator(arrays, options, out_dtype, z_dtype)
    if any([output.shape != result.shape for output in (out, saved) if output is not None]):
        raise ValueError(f"out and save_z must have the product's shape, {tuple(result.shape)}")
    if saved is not None:
        saved.copy_(z)
    return result if out is None else out.copy_(result)
