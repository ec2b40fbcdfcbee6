"""Attention, whole and paged."""

import math

import numpy as np
import pytest
from samples.layers import agree, bf16, close, exact, f16, f32, f64, integers, needs_infinities, random, torch
from torch.nn.attention.bias import causal_lower_right

import ruda
from ruda.lib import dnn
from ruda.lib.dnn import _attention

NAME, large = "scaled_dot_product_attention", pytest.mark.large


@pytest.fixture(autouse=True)
def plain_pytorch():
    """Its fused kernel gives NaN for a negative scale."""
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        yield


def reference(*arguments, **options):
    return torch.nn.functional.scaled_dot_product_attention(*map(exact, arguments), **options)


def inputs(batch, heads, groups, length, keys, size, width, dtype):
    shapes = (heads, length, size), (groups, keys, size), (groups, keys, width)
    return [random(batch, *shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize(
    ("sizes", "dtype", "options"),
    [
        ((1, 4, 2, 130, 130, 64, 64), bf16, {"is_causal": True, "enable_gqa": True}),
        ((2, 1, 1, 70, 203, 128, 128), f16, {}),
        ((1, 1, 1, 380, 140, 64, 64), bf16, {}),
        ((1, 2, 2, 150, 70, 64, 64), bf16, {"is_causal": True, "scale": -0.2}),
        ((1, 2, 2, 20, 90, 5, 19), f32, {"is_causal": True}),
        ((2, 2, 1, 33, 40, 24, 8), f64, {"scale": 0.7}),
        pytest.param((1, 2, 2, 200, 300, 256, 256), f16, {}, marks=large),
        pytest.param((1, 1, 1, 9, 50, 600, 300), bf16, {}, marks=large),
    ],
)
def test_attention(sizes, dtype, options):
    agree(NAME, *inputs(*sizes, dtype), **options)


@pytest.mark.parametrize(
    ("shape", "kind", "dtype"),
    [
        ((2, 1, 70, 150), torch.bool, bf16),
        ((2, 1, 1, 150), torch.bool, f32),
        ((4, 70, 150), f16, f16),
        pytest.param((70, 1), f32, f32, marks=large),
    ],
)
def test_masks(shape, kind, dtype):
    mask = random(*shape, scale=2)
    # Some rows see nothing, and some nothing in their first tiles.
    mask[..., 3::9, :], mask[..., 1::2, :130] = -math.inf, -math.inf
    mask = mask > -1 if kind == torch.bool else mask.to(kind)
    found = agree(NAME, *inputs(2, 4, 2, 70, 150, 32, 32, dtype), mask, enable_gqa=True)
    assert shape[-2] == 1 or not found[..., 3, :].any()


@large
def test_a_mask_of_the_least_number_with_a_causal_one():
    q, k, v = inputs(2, 4, 4, 70, 150, 32, 32, f32)
    mask = torch.where(random(70, 150) > 0, 0, torch.finfo(f32).min)
    both = mask.masked_fill(torch.ones_like(mask).triu(1) > 0, -math.inf)
    close(dnn.scaled_dot_product_attention(q, k, v, mask, is_causal=True), reference(q, k, v, both))


@pytest.mark.parametrize(("length", "dtype", "is_masked"), [(1, bf16, True), (3, f32, False)])
def test_few_queries_share_out_their_keys(length, dtype, is_masked, monkeypatch):
    mask = torch.arange(900, device=random().device)[None] > 600 if is_masked else None
    monkeypatch.setattr(_attention, "splits_for", lambda programs, most, room: most)
    agree(NAME, *inputs(1, 4, 2, length, 900, 64, 64, dtype), mask, enable_gqa=True)


@large
@pytest.mark.filterwarnings("ignore:Lower right")
@pytest.mark.parametrize(("length", "keys"), [(130, 900), (130, 70), (1, 900)])
def test_the_causal_mask_of_the_lower_right_corner(length, keys, monkeypatch):
    monkeypatch.setattr(_attention, "splits_for", lambda programs, most, room: max(most, 1))
    q, k, v = inputs(1, 4, 2, length, keys, 64, 64, bf16)
    mask = torch.ones(length, keys, dtype=torch.bool).tril(keys - length)
    found = dnn.scaled_dot_product_attention(q, k, v, causal_lower_right(length, keys), enable_gqa=True)
    close(found, reference(q, k, v, mask, enable_gqa=True))
    assert torch.equal(dnn.scaled_dot_product_attention(q, k, v, "causal_lower_right", enable_gqa=True), found)


@pytest.mark.only("cpu")
def test_the_split_fills_the_processors():
    for programs in 1, 8, 50, 70, 140:
        count = programs * _attention.splits_for(programs, 512, 132)
        assert count / math.ceil(count / 132) > 0.8 * 132 or programs > 132
    assert _attention.splits_for(4096, 512, 132) == _attention.splits_for(1, 0, 132) == 1


@large
@pytest.mark.parametrize(
    "shapes",
    [
        [(20, 32), (90, 32), (90, 32)],
        [(3, 1, 20, 32), (1, 2, 90, 32), (2, 90, 32)],
        [(2, 3, 2, 20, 32), (2, 1, 2, 90, 32), (3, 1, 90, 32), (3, 1, 20, 90)],
        [(2, 0, 32), (2, 9, 32), (2, 9, 32)],
        [(2, 20, 32), (2, 0, 32), (2, 0, 32)],
        [(0, 20, 32), (0, 9, 32), (0, 9, 32)],
    ],
)
def test_leading_axes_broadcast(shapes):
    agree(NAME, *(random(*shape, seed=seed) for seed, shape in enumerate(shapes)))


@large
def test_random_shapes():
    """These sizes share their tiles, so few of them compile."""
    rng = np.random.default_rng(0)
    for batch, groups, shared, length, keys in rng.integers((1, 1, 1, 129, 1), (3, 3, 4, 400, 700), (8, 5)).tolist():
        tensors = inputs(batch, groups * shared, groups, length, keys, *(8 * rng.integers(5, 9, 2)).tolist(), bf16)
        agree(NAME, *tensors, is_causal=bool(keys % 2), enable_gqa=True)


@large
def test_any_strides(client):
    q, k, v = random(2, 130, 3, 4, 64, dtype=bf16).permute(2, 0, 3, 1, 4)
    agree(NAME, q, k[:1].expand_as(k), v, is_causal=True)
    q, k, v = (one.cpu() for one in inputs(1, 2, 2, 32, 32, 32, 32, f32))
    views = (client.array(one.numpy())[:, ::-1].transpose(0, 1, 3, 2) for one in (q, k, v))
    found = dnn.scaled_dot_product_attention(*views).numpy()
    close(torch.tensor(found), reference(*(one.flip(1).mT for one in (q, k, v))))


@large
def test_nan_reaches_only_the_rows_that_see_it():
    needs_infinities()
    q, k, v = inputs(1, 4, 2, 130, 130, 64, 64, bf16)
    q[0, 0, 7, 1] = k[0, 1, 100, 0] = math.nan
    expected = torch.zeros(4, 130, dtype=torch.bool)
    expected[0, 7] = expected[2:, 100:] = True
    found = dnn.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    assert torch.equal(found[0].isnan().any(-1).cpu(), expected)


def paged(lengths, heads, groups, page, size, width, dtype):
    """All that lies beyond a sequence's length is poison."""
    most = max(math.ceil(max(lengths) / page), 1)
    q = random(len(lengths), heads, size, dtype=dtype)
    caches = [q.new_full((len(lengths) * most, page, groups, last), math.nan) for last in (size, width)]
    table = torch.tensor(np.random.default_rng(0).permutation(len(caches[0])), device=q.device).view(-1, most).int()
    expected = []
    for sequence, length in enumerate(lengths):
        tokens = torch.arange(length, device=q.device)
        k, v = (random(length, groups, last, dtype=dtype, seed=seed) for seed, last in enumerate((size, width)))
        for cache, rows in zip(caches, (k, v), strict=True):
            cache[table[sequence, tokens // page], tokens % page] = rows
        table[sequence, math.ceil(length / page) :] = -1
        expected.append(reference(q[sequence, :, None], k.transpose(0, 1), v.transpose(0, 1), enable_gqa=True)[:, 0])
    return (q, *caches, table, torch.tensor(lengths, device=q.device)), torch.stack(expected)


@pytest.mark.parametrize(
    "sizes",
    [
        ((300, 0, 17), 4, 2, 16, 64, 64, bf16),
        ((1, 100), 3, 3, 40, 20, 9, f32),
        pytest.param(((2000, 256), 20, 1, 256, 128, 128, f16), marks=large),
        pytest.param(((7, 30), 2, 1, 1, 576, 512, bf16), marks=large),
    ],
)
def test_paged_attention(sizes):
    arguments, expected = paged(*sizes)
    close(dnn.paged_attention(*arguments), expected)


@large
def test_a_wrong_page_or_length_is_an_error():
    (*tensors, table, lengths), _ = paged((300, 0, 17), 4, 2, 16, 64, 64, bf16)
    with pytest.raises(IndexError):
        dnn.paged_attention(*tensors, table, lengths + 1)
        ruda.sync()
    with pytest.raises(AssertionError, match="more than its pages hold"):
        dnn.paged_attention(*tensors, table.clamp(0), lengths + 5)
        ruda.sync()


@pytest.mark.only("cuda")
def test_a_decode_step_is_captured():
    (*tensors, lengths), expected = paged((300, 0, 17), 4, 2, 16, 64, 64, bf16)
    dnn.paged_attention(*tensors, changing := lengths // 2)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = dnn.paged_attention(*tensors, changing)
    changing.copy_(lengths)
    graph.replay()
    close(found, expected)


@pytest.mark.only("cpu")
def test_a_wrong_argument_is_named():
    q, k, v = inputs(1, 4, 2, 5, 6, 8, 8, f32)
    for error, named, arguments, options in [
        (ValueError, "enable_gqa", (q, k, v), {}),
        (ValueError, "enable_gqa", (q[:, :3], k, v), {"enable_gqa": True}),
        (ValueError, "value", (k, k, v[:, :, :5]), {}),
        (TypeError, "key", (k, k.half(), v), {}),
        (ValueError, "attn_mask", (k, k, v, random(5, 6)), {}),
        (TypeError, "attn_mask", (k, k, v, integers(2, 6, 6)), {}),
        (NotImplementedError, "dropout_p", (k, k, v), {"dropout_p": 0.1}),
    ]:
        with pytest.raises(error, match=f"`{named}`"):
            dnn.scaled_dot_product_attention(*arguments, **options)
    with pytest.raises(ValueError, match="`block_table`"):
        dnn.paged_attention(q[0, :, :1].expand(4, 6, 8), k, v, integers(1, 3, 1), integers(1, 4))
