import numpy as np
import pytest

import segfold as sf

torch = pytest.importorskip("torch")

from segfold.torch import (  # noqa: E402
    scatter,
    scatter_max,
    scatter_softmax,
    segment_csr,
    segment_min_csr,
)

same = torch.testing.assert_close
REDUCTIONS = ["sum", "mean", "min", "max"]
KEYS = torch.tensor([4, 0, 0, 2, 4, 4, 0])


def noise(*shape):
    generator = torch.Generator().manual_seed(1)
    return torch.randn(*shape, dtype=torch.float64, generator=generator).requires_grad_()


def own_scatter(src, index, dim=0, dim_size=5, reduce="sum"):
    """With PyTorch's operators."""
    if index.dim() == 1:
        index = index.view([-1 if axis == dim else 1 for axis in range(src.dim())])
    zeros = src.new_zeros([dim_size if axis == dim else n for axis, n in enumerate(src.shape)])
    name = "a" + reduce if reduce in ("min", "max") else reduce
    return zeros.scatter_reduce(dim, index.expand_as(src), src, name, include_self=False)


def own_softmax(src, index, dim=0, dim_size=5):
    weights = (src - own_scatter(src.detach(), index, 0, dim_size, "max")[index]).exp()
    return weights / own_scatter(weights, index, 0, dim_size)[index]


def check_gradients(function, src):
    assert torch.autograd.gradcheck(function, src)
    assert torch.autograd.gradgradcheck(function, src)


def test_tensors_come_and_go():
    x = torch.arange(12.0).view(3, 4).T
    same(sf.negate(x), -x)
    same(sf.add(x.bfloat16(), 1), x.bfloat16() + 1)
    assert isinstance(sf.add(x.numpy(), x), np.ndarray)
    out = torch.empty(4, 3)
    assert sf.negate(x, out=out) is out and out._version == 1
    same(out, -x)
    with pytest.raises(sf.Error, match="requires a gradient"):
        sf.negate(noise(3))
    with pytest.raises(sf.Error, match="lazily negated"):
        sf.negate(x.cfloat().conj().imag)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(
    ("shape", "index", "dim"),
    [((7, 3), KEYS, 0), ((3, 7), KEYS, 1), ((2, 7), torch.stack([KEYS, KEYS.flip(0)]), 1)],
)
def test_scatter(reduce, shape, index, dim):
    src = noise(*shape)
    result = scatter(src, index, dim, reduce=reduce)
    assert result.is_contiguous()
    same(result, own_scatter(src, index, dim, reduce=reduce))
    check_gradients(lambda x: scatter(x, index, dim, reduce=reduce).mul_(2), src)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_segment_csr(reduce):
    src, indptr = noise(7, 3), torch.tensor([1, 3, 3, 6])
    expected = own_scatter(src[1:6], torch.tensor([0, 0, 2, 2, 2]), 0, 3, reduce)
    same(segment_csr(src, indptr, reduce=reduce), expected)
    check_gradients(lambda x: segment_csr(x, indptr, reduce=reduce), src)

    src, indptr = noise(2, 7, 3), torch.tensor([[1, 3, 3, 6], [0, 0, 2, 7]])
    expected = torch.stack([segment_csr(src[i], indptr[i], reduce=reduce) for i in range(2)])
    same(segment_csr(src, indptr, reduce=reduce), expected)
    check_gradients(lambda x: segment_csr(x, indptr, reduce=reduce), src)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_gradients_through_out(reduce):
    def into(src, out):
        return scatter(src, KEYS, 0, out.clone(), reduce=reduce)

    assert torch.autograd.gradcheck(into, (noise(7, 3), noise(5, 3).cos()))


def test_softmax():
    src = noise(7, 3)
    same(scatter_softmax(src * 1000, KEYS, 0), own_softmax(src * 1000, KEYS))
    check_gradients(lambda x: scatter_softmax(x, KEYS, 0), src)


def test_outputs_places_and_integers():
    src, index = torch.tensor([5, -8, 5, 1]), torch.tensor([0, 0, 0, 2])
    values, places = scatter_max(src, index, dim_size=4)
    assert (values.tolist(), places.tolist()) == ([5, 0, 1, 0], [0, 4, 3, 4])
    out = torch.tensor([2, -1, 3])
    assert scatter_max(src, index, out=out)[1].tolist() == [0, 4, 4] and out.tolist() == [5, -1, 3]
    assert scatter(src, index, out=out) is out and out.tolist() == [7, -1, 4]
    assert scatter(-src, index, reduce="mean").tolist() == [-1, 0, -1]
    indptr = torch.tensor([0, 3, 3, 4])
    assert segment_csr(-src, indptr, out, "mean").tolist() == [0, 0, -1]
    assert segment_min_csr(src, indptr)[1].tolist() == [1, 4, 3]
    for reduce in REDUCTIONS:
        assert scatter(src[:0], index[:0], dim_size=2, reduce=reduce).tolist() == [0, 0]


def test_bad_arguments():
    for index in (KEYS - 1, KEYS + 1, torch.stack([KEYS, KEYS + 1], 1)):
        with pytest.raises(sf.Error, match="out of range"):
            scatter(noise(7, 2), index, 0, dim_size=5)
    with pytest.raises(ValueError, match="'median'"):
        scatter(noise(7), KEYS, reduce="median")
    index = KEYS.clone()
    result = scatter(noise(7, 3), index, 0)
    index[0] = 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        result.sum().backward()


def test_a_graph_network_trains_as_with_pytorchs_operators():
    def train(scatter, softmax):
        torch.manual_seed(0)
        nodes = 50
        sources, targets = torch.randint(nodes, (2, 300))
        features = torch.randn(nodes, 3, dtype=torch.float64)
        labels = (own_scatter(features[sources], targets, 0, nodes)[:, 0] > 0).long()
        layers = torch.nn.ModuleList([torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)])
        layers = layers.append(torch.nn.Linear(9, 2)).double()
        losses = []
        for _ in range(60):
            messages = layers[0](features).tanh()[sources]
            attended = messages * softmax(layers[1](messages), targets, 0, nodes)
            pairs = (attended, "sum"), (messages, "mean"), (messages, "max")
            pooled = [scatter(x, targets, 0, dim_size=nodes, reduce=name) for x, name in pairs]
            loss = torch.nn.functional.cross_entropy(layers[2](torch.cat(pooled, 1)), labels)
            layers.zero_grad()
            loss.backward()
            for weights in layers.parameters():
                weights.data -= weights.grad
            losses.append(loss.item())
        return losses

    losses = train(scatter, scatter_softmax)
    assert losses[-1] < losses[0] / 2
    assert losses == pytest.approx(train(own_scatter, own_softmax), rel=1e-9)
