"""Checks derivatives against central differences of the same function, run in NumPy."""

import copy

import numpy

import numfuse


def leaves(tree):
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, tuple | list):
        return [leaf for part in tree for leaf in leaves(part)]
    return [numpy.asarray(tree)]


def mapped(action, tree, *others):
    if isinstance(tree, dict):
        return {key: mapped(action, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple | list):
        return type(tree)(mapped(action, *parts) for parts in zip(tree, *others, strict=True))
    return action(tree, *others)


def random_like(tree, seed):
    random = numpy.random.default_rng(seed)

    def draw(leaf):
        leaf = numpy.asarray(leaf)
        real, imaginary = random.normal(size=(2, *leaf.shape))
        return (real + 1j * imaginary if leaf.dtype.kind == "c" else real).astype(leaf.dtype)[()]

    return mapped(draw, tree)


def pairing(cotangent, tangent):
    pairs = zip(leaves(cotangent), leaves(tangent), strict=True)
    return sum((a * b).sum().real for a, b in pairs)


def run(function, args):
    with numpy.errstate(all="ignore"):
        return function(*copy.deepcopy(args))


def difference(function, args, direction, step):
    ahead, behind = (
        run(function, mapped(lambda x, d, h=h: x + h * d, args, direction)) for h in (step, -step)
    )
    return mapped(lambda a, b: (a - b) / (2 * step), ahead, behind)


def assert_close(found, wanted, tolerance):
    for a, b in zip(leaves(found), leaves(wanted), strict=True):
        assert a.shape == b.shape
        size = max(abs(b).max(initial=0), 1)
        numpy.testing.assert_allclose(a, b, rtol=0, atol=tolerance * size, equal_nan=False)


def check_derivatives(function, *args, step=1e-6, tolerance=1e-6):
    """Value and tangent are NumPy's, `vjp` is the transpose of `jvp`, and nothing changes."""
    before = copy.deepcopy(args)
    direction = random_like(args, 1)
    value, tangent = numfuse.jvp(function, args, direction)
    assert_close(value, run(function, args), tolerance * 1e-4)
    assert_close(tangent, difference(function, args, direction, step), tolerance)

    again, pull_back = numfuse.vjp(function, *args)
    assert_close(again, value, tolerance * 1e-4)
    weights = random_like(value, 2)
    cotangents = pull_back(weights)
    for cotangent, argument in zip(leaves(cotangents), leaves(args), strict=True):
        assert (cotangent.shape, cotangent.dtype) == (argument.shape, argument.dtype)
    size = pairing(mapped(abs, weights), mapped(abs, tangent))
    wanted = pairing(weights, tangent)
    assert abs(pairing(cotangents, direction) - wanted) <= tolerance * 1e-4 * max(size, 1)
    assert_close(args, before, 0)


def check_gradient(function, x, second_order=True, tolerance=1e-6):
    """Each element of the gradient of a real array, and one product with the Hessian."""
    gradient = numfuse.grad(function)
    units = numpy.eye(x.size).reshape(-1, *x.shape)
    wanted = [difference(function, (x,), (unit,), 1e-6) for unit in units]
    assert_close(gradient(x), numpy.reshape(wanted, x.shape), tolerance)
    if second_order:
        direction = random_like((x,), 3)
        product = numfuse.jvp(gradient, (x,), direction)[1]
        assert_close(product, difference(gradient, (x,), direction, 1e-6), tolerance)
