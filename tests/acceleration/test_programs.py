"""Programs as text, the kernels against the checking interpreter, and random problems against plain PyTorch."""

import pytest
import torch
from acceleration_support import DTYPES, uncompiled
from hypothesis import given, settings
from hypothesis import strategies as st

import closure
from benchmarks import random_programs
from closure.acceleration import reference
from closure.acceleration.instructions import Op
from closure.acceleration.program import Program
from closure.loops import scan


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_random_problems_agree_with_plain_pytorch_on_their_route(seed):
    assert random_programs.trial(seed) == random_programs.Problem.drawn(seed).tier


def program_of(function, x):
    accelerator = closure.Accelerator()
    with uncompiled(accelerator):
        scan(lambda carry, inputs: ((function(carry[0], inputs[0]),), ()), (x[:, 0],), (x,))
    (program,) = accelerator.programs()
    return program


def test_a_program_can_be_printed():
    with torch.no_grad():
        program = program_of(lambda u, x: (u * x).tanh() - 2 * u, torch.ones(1, 1, 16))
    assert str(program).splitlines()[1:4] == [
        "forward:",
        "      16  s96 = 1 s0 * s16",
        "      16  s96 = tanh(s96)",
    ]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("batch", "cells"), [(1, (13,)), (5, (14,)), (11, (13,)), (16, (15,)), (2, (18, 36))])
def test_every_kernel_agrees_with_the_interpreter(batch, cells, dtype, monkeypatch):
    """No check stands between the two, since a failed one would hide the kernels behind plain PyTorch."""
    monkeypatch.setattr("closure.acceleration.planning._check", lambda *_, **__: None)
    torch.manual_seed(0)
    draw, names = random_programs.random.Random(batch), list(random_programs.SUPPORTED)
    terms = torch.nn.ModuleList(random_programs.Term(name, 7, cells, draw) for name in names).to(dtype)

    wide = getattr(torch.nn, f"Conv{len(cells)}d")(7, 14, 3, padding=1, dtype=dtype)

    def body(carry, inputs):
        result = (
            wide(carry[0] / len(terms))[:, ::2]
            + sum(term(carry[0], inputs[0]) for term in terms) / len(terms)
            + (1 + carry[0].square()).sqrt()
            + carry[0].clamp(-inputs[0].abs(), inputs[0].square()) / 8
        )
        return (result,), (result.square(),)

    x, accelerator = torch.randn(batch, 3, 7, *cells, dtype=dtype, requires_grad=True), closure.Accelerator()
    with uncompiled(accelerator):
        scan(body, (x[:, 0],), (x[:, 1:],))
    (program,) = accelerator.programs()
    absent = {Op.GELU, Op.GELU_SLOPE} if dtype == torch.float64 else set()
    absent |= {Op.TRANSPOSE, Op.WINOGRAD, Op.WINOGRAD_GRADIENT} if len(cells) == 1 else set()
    assert set(Op) - set(program.binary(batch).rows["op"]) <= absent
    leaves = [x, *wide.parameters(), *(weight for weight in terms.parameters() if weight.requires_grad)]

    def results(runner, method):
        (end,), (output,) = method(runner, (x[:, 0],), (x[:, 1:],))
        total = end.sin().sum() + output.log1p().sum()
        return [end, output, *torch.autograd.grad(total, leaves, materialize_grads=True)]

    for method in (Program.__call__, Program.mean):
        for ours, theirs in zip(results(program, method), results(program.interpreted(), method), strict=True):
            assert (ours - theirs).norm() <= 100 * torch.finfo(dtype).eps * theirs.norm()


@pytest.mark.parametrize(("column", "change", "message"), [("length", 1, "leaves"), ("accumulate", 1, "before it is")])
def test_the_interpreter_refuses_a_bad_access(column, change, message):
    x = torch.ones(1, 1, 16)
    program = program_of(lambda u, x: u * x, x).interpreted()
    program((x[:, 0],), (x,))
    program.binary(1).rows[column][0] += change
    with pytest.raises(reference.BadAccess, match=message):
        program((x[:, 0],), (x,))
