"""PyTorch's tensors, autograd and torch.compile: on a GPU if there is one, and else copied to the emulator."""
import subprocess
import sys

import pytest

import gemmlet

torch = pytest.importorskip("torch")
F = torch.nn.functional
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ACTIVATIONS = {None: lambda z: z, "relu": F.relu, "silu": F.silu, "gelu_erf": F.gelu,
               "gelu_tanh": lambda z: F.gelu(z, approximate="tanh")}
torch.manual_seed(1)


def draw(*shape, dtype=torch.float32):
    return torch.randint(-3, 4, shape, device=DEVICE).to(dtype)


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, device=DEVICE, requires_grad=True)


@pytest.mark.parametrize("dtype, result", [(torch.bfloat16, torch.bfloat16), (torch.float16, torch.float16),
                                           (torch.int8, torch.int32), (torch.float8_e4m3fn, torch.bfloat16)])
def test_types(dtype, result):
    a, w = draw(2, 9, 16, dtype=dtype), draw(24, 16, dtype=dtype)
    got = gemmlet.matmul(a, w.T)
    assert got.dtype == result and got.device == a.device
    assert torch.equal(got.float(), a.float() @ w.float().T)


def test_scaled_fp8():
    a, w = draw(16, 32, dtype=torch.float8_e4m3fn), draw(16, 32, dtype=torch.float8_e5m2)
    rows, cols = draw(16, 1), draw(1, 16)
    got = gemmlet.scaled_matmul(a, w.T, rows, cols, out_dtype=torch.float32)
    assert torch.equal(got, rows * cols * (a.float() @ w.float().T))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("left, right, bias", [((4, 5), (5, 3), (3,)), ((2, 4, 5), (5, 3), (2, 3)), ((5,), (5, 3), ()),
                                               ((2, 1, 4, 5), (3, 5, 2), (2,)), ((2, 4, 5), (5,), (1,))])
def test_gradients_are_pytorchs(activation, left, right, bias):
    a, b, bias = leaf(*left), leaf(*right), leaf(*bias)
    addend = leaf(*(a @ b).shape[-2:])
    got = gemmlet.matmul(a, b, bias=bias, addend=addend, alpha=0.5, beta=-2, activation=activation)
    wanted = ACTIVATIONS[activation](0.5 * a @ b - 2 * addend + (bias[:, None] if bias.dim() > 1 else bias))
    torch.testing.assert_close(got, wanted)
    inputs = a, b, bias, addend
    torch.testing.assert_close(torch.autograd.grad(got.sum(), inputs), torch.autograd.grad(wanted.sum(), inputs))


@pytest.mark.parametrize("activation", ["silu", "gelu_tanh"])
def test_second_derivatives(activation):
    assert torch.autograd.gradgradcheck(lambda a, b, bias: gemmlet.matmul(a, b, bias=bias, activation=activation),
                                        (leaf(2, 3), leaf(3, 2), leaf(2)))


def as_one_group(a, b, along_m=True, **terms):
    ends = torch.tensor([a.shape[not along_m]], dtype=torch.int32, device=DEVICE)
    return gemmlet.grouped_matmul(a, b[None] if along_m else b, ends, **terms).reshape(a.shape[0], -1)


PRODUCTS = [gemmlet.matmul, as_one_group, lambda a, b, **terms: as_one_group(a, b, False, **terms)]


def penalty(y, x):
    """Its second pass gives the product a gradient of zeros that have no memory."""
    first, = torch.autograd.grad(torch.cat([torch.ones_like(y), y]).abs().sum(), x, create_graph=True)
    return first.square().sum()


def negated_lazily(y, x):
    return (torch.complex(torch.ones_like(y), y).conj() * 1j).real.sum()


@pytest.mark.parametrize("product", PRODUCTS)
@pytest.mark.parametrize("loss", [penalty, negated_lazily])
def test_gradients_that_are_not_in_memory(product, loss):
    x, w = leaf(2, 3), leaf(3, 4)
    torch.testing.assert_close(*[torch.autograd.grad(loss(f(x, w), x), w) for f in (product, torch.matmul)])


def test_a_tensor_with_no_memory_is_refused():
    with pytest.raises((ValueError, RuntimeError), match="no memory|data pointer"):
        torch.func.functionalize(lambda a, b: gemmlet.matmul(a[1:], b))(draw(3, 4), draw(4, 5))


@pytest.mark.parametrize("product", PRODUCTS)
def test_gradients_of_f32_terms_may_pass_the_range_of_f16(product):
    bias, addend = draw(4).requires_grad_(), draw(128, 4).requires_grad_()
    y = product(draw(128, 3).half(), draw(3, 4).half(), bias=bias, addend=addend, beta=128)
    y.backward(torch.full_like(y, 1024))
    assert (bias.grad == 131072).all() and (addend.grad == 131072).all()


@pytest.mark.parametrize("name", ["alpha", "beta", "gate_limit"])
def test_a_number_cannot_be_learnt(name):
    with pytest.raises(ValueError, match=f"{name} is a Parameter, but must be a plain float"):
        gemmlet.matmul(draw(3, 4), draw(4, 5), addend=draw(3, 5), **{name: torch.nn.Parameter(draw())})


@pytest.mark.parametrize("name", ["b", "offsets", "bias", "out"])
def test_an_array_that_is_no_tensor_is_named(name):
    arrays = {"a": draw(3, 4), "b": draw(1, 4, 5), "offsets": draw(1).int(), "bias": draw(5), "out": draw(3, 5)}
    with pytest.raises(TypeError, match=f"{name} is a ndarray, but a is a tensor"):
        gemmlet.grouped_matmul(**{**arrays, name: arrays[name].cpu().numpy()})


def test_an_exported_graph_runs_in_another_program(tmp_path):
    class Layer(torch.nn.Module):
        def forward(self, x):
            return gemmlet.matmul(x, x)

    torch.export.save(torch.export.export(Layer(), (draw(3, 3),)), tmp_path / "layer.pt2")
    program = (f"import gemmlet.operators, torch; x = torch.ones(3, 3, device='{DEVICE}');"
               "assert (torch.export.load('layer.pt2').module()(x) == 3).all()")
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_what_autograd_cannot_follow_is_an_error():
    a, b = draw(3, 4).requires_grad_(), draw(4, 5)
    with pytest.raises(NotImplementedError, match="scales"):
        gemmlet.matmul(a, b, scale_n=draw(5)).sum().backward()
    with pytest.raises(ValueError, match="into out"):
        gemmlet.matmul(a, b, out=draw(3, 5))
    loss = (a @ b).sum()
    gemmlet.matmul(draw(4, 2), draw(2, 5), out=b)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_the_operator_keeps_pytorchs_rules():
    from gemmlet._torch import operator
    terms = [leaf(3), leaf(4, 3)] + [None] * 10
    torch.library.opcheck(operator, (leaf(2, 4, 5), leaf(5, 3), *terms, 2.0, 1.0, "silu", "full", False, None, 0,
                                     0.0, None, torch.float64, torch.float64))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_compiled_block_has_no_graph_break(dynamic):
    def block(x, up, down, bias):
        return gemmlet.matmul(gemmlet.matmul(x, up.T, bias=bias, activation="gelu_tanh"), down.T, addend=x)

    inputs = leaf(2, 6, 8), leaf(16, 8), leaf(8, 16), leaf(16)
    got, wanted = torch.compile(block, fullgraph=True, dynamic=dynamic, backend="aot_eager")(*inputs), block(*inputs)
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(torch.autograd.grad(got.sum(), inputs), torch.autograd.grad(wanted.sum(), inputs))


def test_a_compiled_call_writes_its_outputs():
    def layer(a, b, out, z):
        return gemmlet.matmul(a, b, out=out, beta=1, save_z=z, activation="relu")

    a, b, out, z = draw(4, 5), draw(5, 3), draw(4, 3), draw(4, 3)
    wanted = a @ b + out
    torch.compile(layer, fullgraph=True, backend="aot_eager")(a, b, out, z)
    assert torch.equal(z, wanted) and torch.equal(out, wanted.relu())


def test_a_compiled_call_does_not_broadcast_into_out():
    compiled = torch.compile(lambda a, b, out: gemmlet.matmul(a, b, out=out), backend="eager")
    with pytest.raises(ValueError, match="shape"):
        compiled(draw(1, 5), draw(5, 3), draw(4, 3))


@pytest.mark.filterwarnings("ignore")  # of torch.jit's deprecation
def test_tracers_see_the_product():
    from torch.fx.experimental.proxy_tensor import make_fx

    def product(a, b):
        return gemmlet.matmul(a, b)

    a, b, other = draw(4, 5), draw(5, 3), draw(4, 5)
    for traced in torch.jit.trace(product, (a, b)), make_fx(product)(a, b):
        assert torch.equal(traced(other, b), other @ b)


@pytest.mark.filterwarnings("ignore")
def test_a_tangent_is_never_dropped():
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        gemmlet.matmul(torch.autograd.forward_ad.make_dual(draw(4, 5), draw(4, 5)), draw(5, 3))


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_a_graph_replays_a_product_with_scratch_memory():
    a, b, graph = draw(33, 16385, dtype=torch.float16), draw(16385, 35, dtype=torch.float16), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = gemmlet.matmul(a, b, out_dtype=torch.float32)
    a.copy_(draw(*a.shape))
    graph.replay()
    assert torch.equal(got.double(), a.double() @ b.double())


def ints(*values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def test_groups_are_pytorchs():
    a, w, ends = draw(24, 16, dtype=torch.bfloat16), draw(3, 8, 16, dtype=torch.bfloat16), ints(8, 8, 24)
    got = gemmlet.grouped_matmul(a, w.mT, ends)
    assert got.dtype == torch.bfloat16 and torch.equal(got, torch.cat([a[:8] @ w[0].T, a[8:] @ w[2].T]))
    assert gemmlet.grouped_matmul(a.T, a, ends).shape == (3, 16, 16)


@pytest.mark.parametrize("right", [(3, 5, 4), (5, 4)])
def test_the_grouped_operator_keeps_pytorchs_rules(right):
    from gemmlet._torch_grouped import operator
    torch.library.opcheck(operator, (leaf(7, 5), leaf(*right), *[None] * 10, ints(2, 2, 4), None, None, 1.0, 0.0, None,
                                     "full", False, None, 0, 0.0, None, torch.float64, None))


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("along_m", [False, True])
def test_gradients_of_groups(along_m, indexed):
    groups, rows = [slice(0, 2), slice(2, 2), slice(2, 6)], 4 if indexed else 7
    gather = ints(3, 0, -1, 3, 1, 0, 2) if indexed else None
    scatter = ints(6, 2, 0, -1, 5, 1, 3) if indexed and along_m else None
    tokens, bias = leaf(rows, 5), leaf(3, 4 if along_m else 5)
    other, addend = (leaf(3, 5, 4), leaf(7, 4)) if along_m else (leaf(4, 7), leaf(4, 5))
    x = tokens[gather.long()] * (gather >= 0)[:, None] if indexed else tokens
    if along_m:
        wanted = torch.zeros_like(addend)
        for row, g in enumerate([0, 0, 2, 2, 2, 2]):
            to = int(scatter[row]) if indexed else row
            if to >= 0:
                wanted[to] = F.silu(0.5 * x[row] @ other[g] + bias[g] - 2 * addend[to])
    else:
        wanted = F.silu(torch.stack([0.5 * other[:, r] @ x[r] + bias[g] - 2 * addend for g, r in enumerate(groups)]))
    got = gemmlet.grouped_matmul(*((tokens, other) if along_m else (other, tokens)), ints(2, 2, 6), gather=gather,
                                 scatter=scatter, bias=bias, addend=addend, alpha=0.5, beta=-2, activation="silu")
    torch.testing.assert_close(got, wanted)
    inputs, direction = (tokens, other, bias, addend), torch.randn_like(got)
    torch.testing.assert_close(torch.autograd.grad(got, inputs, direction),
                               torch.autograd.grad(wanted, inputs, direction))


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_experts_have_no_graph_break(dynamic):
    def layer(x, w, bias, ends, gather):
        return gemmlet.grouped_matmul(x, w.mT, ends, gather=gather, bias=bias, activation="gelu_erf")

    inputs, routing = (leaf(4, 8), leaf(2, 6, 8), leaf(6)), (ints(2, 5), ints(3, 0, 1, 3, 2))
    got = torch.compile(layer, fullgraph=True, dynamic=dynamic, backend="aot_eager")(*inputs, *routing)
    wanted = layer(*inputs, *routing)
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(torch.autograd.grad(got.sum(), inputs), torch.autograd.grad(wanted.sum(), inputs))
    with pytest.raises(NotImplementedError, match="scales"):
        gemmlet.grouped_matmul(inputs[0], inputs[1].mT, routing[0], scale_m=draw(4)).sum().backward()


def q8_0(*shape):
    """Weights, and the (..., k, n) matrices that they stand for."""
    codes = draw(*shape[:-1], shape[-1] // 32, 32, dtype=torch.int8)
    scales = draw(*codes.shape[:-1], 1, dtype=torch.float16)
    data = torch.cat([scales.view(torch.uint8), codes.view(torch.uint8)], -1).flatten(-2)
    return gemmlet.Weights.from_gguf(data, "Q8_0"), (scales.float() * codes).flatten(-2).mT


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_weights_have_no_graph_break(dynamic):
    def layer(x, gate, up, experts, ends):
        return (gemmlet.matmul(x, gate, b2=up, activation="relu", out_dtype=torch.float32),
                gemmlet.grouped_matmul(x, experts, ends, out_dtype=torch.float32))

    compiled = torch.compile(layer, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for m, n, k in (5, 6, 64), (5, 6, 64), (7, 9, 96):
        x, (gate, g), (up, u), (experts, e) = draw(m, k), q8_0(n, k), q8_0(n, k), q8_0(2, n, k)
        for function in layer, compiled:
            gated, routed = function(x.bfloat16(), gate, up, experts, ints(2, m))
            assert torch.equal(gated, (x @ g).relu() * (x @ u))
            assert torch.equal(routed, torch.cat([x[:2] @ e[0], x[2:] @ e[1]]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_fp8_has_no_graph_break(dynamic):
    def layer(x, w, blocks, columns):
        a, scale_a = gemmlet.quantise(x, power_of_two_scales=True)
        return (gemmlet.scaled_matmul(a, w.T, scale_a, blocks.T, out_dtype=torch.float32),
                gemmlet.scaled_matmul(a, w.T, scale_a[..., :1], columns, out_dtype=torch.float32))

    x, w, blocks, columns = draw(2, 3, 256).sign(), draw(130, 256), draw(2, 2), draw(1, 130)
    x[..., ::128] = 1  # so that every block has the same scale
    scaled = w * blocks.repeat_interleave(128, 0).repeat_interleave(128, 1)[:130]
    for function in layer, torch.compile(layer, fullgraph=True, dynamic=dynamic, backend="aot_eager"):
        by_block, by_column = function(x.half(), w.to(torch.float8_e4m3fn), blocks, columns)
        assert torch.equal(by_block, x @ scaled.T) and torch.equal(by_column, x @ w.T * columns)


def test_quantised_operators_keep_pytorchs_rules():
    from gemmlet import _torch, _torch_quantise
    x, (weights, _) = draw(3, 160, dtype=torch.float16), q8_0(5, 160)
    torch.library.opcheck(_torch_quantise.operator, (x, False))
    torch.library.opcheck(_torch.operator, (x, weights._packed, *[None] * 12, 1.0, 0.0, None, "full", False, None, 0,
                                            0.0, weights._packing, torch.float32, None))


def test_no_gradient_of_a_quantised_product_is_dropped():
    x, w = draw(3, 256, dtype=torch.float16).requires_grad_(), draw(256, 5, dtype=torch.float8_e4m3fn)
    (a, scale_a), scale_b, bias = gemmlet.quantise(x.detach()), draw(2, 1), draw(5).requires_grad_()
    for result in (gemmlet.matmul(x, q8_0(5, 256)[0]), gemmlet.grouped_matmul(x, q8_0(1, 5, 256)[0], ints(3)),
                   gemmlet.scaled_matmul(a, w, scale_a, scale_b, bias=bias),
                   gemmlet.scaled_matmul(a, w, scale_a, scale_b.requires_grad_())):
        with pytest.raises(NotImplementedError, match="scales, Weights"):
            result.sum().backward()
    for result in gemmlet.quantise(x):
        with pytest.raises(RuntimeError, match="no autograd formula"):
            result.float().sum().backward()
    with pytest.raises(ValueError, match="detach"):
        gemmlet.Weights.from_compressed_tensors(draw(3, 32, dtype=torch.int32), x[:, :1].contiguous(), group_size=-1)


def test_a_repeated_call_takes_its_own_tensors():
    """On a GPU, all but the first of each form go by a remembered call."""
    ends = torch.tensor([3, 3, 20], dtype=torch.int32, device=DEVICE)
    for turn in range(6):
        a, b, bias = draw(33, 71, dtype=torch.float16)[:, turn % 2:][:, :70], draw(3, 70, 9).half(), draw(9).half()
        index = torch.randperm(33, device=DEVICE).int()
        assert torch.equal(gemmlet.matmul(a, b[0], bias=bias, alpha=-1), bias - a @ b[0])
        assert torch.equal(gemmlet.matmul(a[:, ::2], b[1, :35]), a[:, ::2] @ b[1, :35])
        torch.full((33, 9), 7, dtype=a.dtype, device=DEVICE)  # whose memory the next result is likely to get
        got = gemmlet.grouped_matmul(a, b, ends, gather=index)
        assert torch.equal(got, torch.cat([a[index[:3]] @ b[0], a[index[3:20]] @ b[2], a.new_zeros(13, 9)]))


def test_a_limit_needs_its_gate():
    with pytest.raises(gemmlet.Error, match="gate_limit"):
        gemmlet.matmul(draw(2, 3), draw(3, 4), gate_limit=5)
