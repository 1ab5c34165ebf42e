"""Comparisons whose definition is traced."""

import io
import json
import math
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import kassay
import pytest
from support import REPOSITORY, check, failures, run, stored

torch = pytest.importorskip("torch")
nn = torch.nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(12), nn.Linear(12, 5)

    def forward(self, x):
        return self.linear(self.norm(x)).relu()


def rows(B):
    return torch.randn(B, 12, requires_grad=True)


def vector():
    return torch.randn(40)


def checked(candidate, reference, inputs=vector, **options):
    return kassay.check(candidate, reference, inputs, seed=1, **options)


def test_modules_share_parameters_by_order_and_are_left_as_they_were():
    baseline, candidate = (
        Block(),
        nn.Sequential(nn.LayerNorm(12), nn.Linear(12, 5), nn.ReLU()),
    )
    before = [
        (it, it.clone())
        for module in (baseline, candidate)
        for it in module.parameters()
    ]
    report = kassay.compare(
        baseline,
        candidate,
        inputs=rows,
        cases=[{"B": [1, 3]}, {"B": 16, "timed": True}],
        backward=True,
    )
    assert (
        not failures(report)
        and check(report, "output.values").assurance == "recomputed"
    )
    assert (
        "in  x: f32[B, 12] ~ normal(1)" in report.definition
        and "out grad_linear_weight" in report.definition
    )
    spec = json.loads(stored("spec.json"))
    assert spec["definition"] == report.definition
    assert {it.subject for it in report.checks if it.id == "output.values"} == {
        "B=1",
        "B=3",
        "B=15",
        "B=16",
    }
    now = [*baseline.parameters(), *candidate.parameters()]
    assert all(
        it is old and it.equal(values) and it.grad is None
        for it, (old, values) in zip(now, before)
    )


def test_a_policy_pins_a_module_whatever_its_weights():
    def collect(baseline, **options):
        return kassay.compare(
            baseline, Block(), inputs=rows, cases=[{"B": 3}], **options
        )

    assert collect(Block())
    assert (
        run(
            sys.executable, "-m", "kassay", "policy", "run.zip", "-o", "policy.toml"
        ).returncode
        == 0
    )
    assert collect(Block(), policy="policy.toml")
    other = Block()
    other.norm.eps = 1e-6
    assert "policy.definition" in failures(collect(other, policy="policy.toml"))


def test_a_kernel_that_ignores_a_parameter_of_ones_fails():
    class Careless(Block):
        def forward(self, x):
            return self.linear(
                nn.functional.layer_norm(x, [12], None, self.norm.bias)
            ).relu()

    assert "output.values" in failures(
        checked(Careless(), Block(), rows, cases=[{"B": 3}])
    )


def test_parameters_that_do_not_match_are_named():
    with pytest.raises(
        kassay.Error,
        match=r"no parameter to match `linear.weight`, float32 \[5, 12\].*`1.weight`, float32 \[6, 12\]",
    ):
        checked(
            nn.Sequential(nn.LayerNorm(12), nn.Linear(12, 6)), Block(), lambda: rows(2)
        )


@pytest.mark.parametrize(
    ("factor", "spoils", "overwrites", "failed"),
    [
        (2, False, [], set()),
        (2.01, False, [], {"output.values", "output.repeat"}),
        (2, True, [], {"output.inputs"}),
        (2, True, ["x"], set()),
    ],
)
def test_a_backward_pass_may_overwrite_only_its_gradient_and_what_is_named(
    factor, spoils, overwrites, failed
):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.x = x.detach()
            return x * x

        @staticmethod
        def backward(context, gradient):
            return gradient.mul_(
                context.x.mul_(factor) if spoils else context.x * factor
            )

    report = checked(
        Square.apply,
        torch.square,
        lambda: rows(4),
        backward=True,
        overwrites=overwrites,
    )
    assert failures(report) == failed and report.summary.startswith("Square:")


def test_arguments_keep_their_layout_relations_and_structure():
    seen = []

    def inputs(N):
        base = torch.randn(N, 6, device="cuda")
        return {
            "pair": (base.T, 2 * base[:, ::2]),
            "options": {"scale": N**-0.5, "nothing": None, "word": "text"},
            "order": torch.randperm(N),
            "same": torch.empty(6).uniform_(2, 3).expand(N, 6),
            "table": torch.tensor([3, 1, 4], dtype=torch.int32),
            "kept": torch.bernoulli(torch.full([N], 0.5)),
        }

    def reference(pair, options, order, same, table, kept):
        return {
            "b": pair[0] * options["scale"] + same.T * kept,
            "a": pair[1][order] + table,
        }

    def candidate(pair, options, order, same, table, kept):
        count = len(order)
        assert pair[0].stride() == (1, 6) and pair[1].equal(2 * pair[0].T[:, ::2])
        assert options == {"scale": count**-0.5, "nothing": None, "word": "text"}
        assert sorted(order.tolist()) == list(range(count)) and table.tolist() == [
            3,
            1,
            4,
        ]
        assert (
            same.stride(0) == 0
            and 2 <= same.min() <= same.max() <= 3
            and set(kept.tolist()) == {0, 1}
        )
        seen.append(pair[0][0, 0].item())
        return dict(
            reversed(reference(pair, options, order, same, table, kept).items())
        )

    assert checked(candidate, reference, inputs, cases=[{"N": [30, 41]}])
    assert len(set(seen)) >= 4


def test_an_argument_that_is_updated_in_place_is_an_output():
    def step(weights, gradient):
        weights[1:].sub_(gradient[1:], alpha=0.1)

    def inputs():
        return vector(), vector()

    assert checked(step, step, inputs)
    assert "output.values" in failures(
        checked(lambda weights, gradient: None, step, inputs)
    )


def test_an_operator_with_no_rule_is_named_and_held_to_stored_rows(capsys):
    def spectrum(x):
        return torch.fft.rfft(x).abs()

    report = checked(lambda x: torch.fft.fft(x)[:21].abs(), spectrum)
    assert report and check(report, "output.values").assurance == "consistent"
    assert "no formula for `aten._fft_r2c`" in capsys.readouterr().err
    assert "output.values" in failures(
        checked(lambda x: torch.fft.rfft(x).real.abs(), spectrum)
    )
    with pytest.raises(kassay.Error, match="is the candidate"):
        checked(spectrum, spectrum)


def test_code_that_branches_on_a_size_is_right_on_each_side():
    def reference(x):
        return x * (2 if len(x) > 8 else 3)

    cases = [{"B": [4, 16]}]
    assert checked(lambda x: x * (2 + (len(x) <= 8)), reference, rows, cases=cases)
    assert "output.values" in failures(
        checked(lambda x: x * 2, reference, rows, cases=cases)
    )


def test_sizes_that_python_turns_into_numbers_get_their_names_back():
    seen = set()

    def reference(x):
        return x.reshape(len(x), -1).sum(1) / math.sqrt(x.shape[1])

    report = checked(
        lambda x: seen.add(x.shape) or reference(x),
        reference,
        lambda B, D: torch.randn(B, D),
        cases=[{"B": [1, 2], "D": [7, 32]}],
    )
    assert report and seen == {(1, 7), (1, 32), (2, 7), (2, 32)}
    assert "f32[B, D]" in report.definition and "sqrt(D)" in report.definition


def test_other_operators_in_one_case_are_held_to_stored_rows():
    def reference(x):
        return x.exp() if len(x) > 8 else x.tanh() + 1

    report = checked(lambda x: x.exp(), reference, rows, cases=[{"B": [4, 16]}])
    assert {
        it.subject: it.outcome for it in report.checks if it.id == "output.values"
    } == {"B=4": "fail", "B=16": "pass"}


def verdicts(report):
    return {
        it.subject: (it.outcome, it.assurance)
        for it in report.checks
        if it.id == "output.values"
    }


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return 2 * x

    @staticmethod
    def backward(context, gradient):
        return gradient * (2 if gradient.shape[0] > 1 else 5)


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: x * (5 if x.shape[0] == 1 else 2),
        lambda x: x * (5 if len(x) == 1 else 2),
        lambda x: (x * 5, x * 2)[bool(x.shape[0] > 1)],
        lambda x: x * (8 - 3 * x.squeeze().dim()),
        Doubled.apply,
    ],
)
def test_a_branch_on_a_size_of_1_holds_that_case_to_its_own_side(reference):
    report = checked(
        lambda x: x * 2,
        reference,
        rows,
        cases=[{"B": [1, 3]}],
        backward=reference == Doubled.apply,
    )
    assert verdicts(report) == {
        "B=1": ("fail", "consistent"),
        "B=3": ("pass", "consistent"),
    }
    assert "another path with 1 for B" in report.definition


def test_a_factor_of_1_keeps_the_formulas():
    report = checked(
        torch.mul,
        lambda x, scale: x * scale,
        lambda B, scale: (rows(B), scale),
        cases=[{"B": 2, "scale": 1.0}, {"B": 3, "scale": 2.5}],
    )
    assert set(verdicts(report).values()) == {("pass", "recomputed")}


def test_a_branch_on_values_is_named_and_held_to_stored_rows(capsys):
    def upright(x):
        return x[:, 1:] if x.sum() > 0 else -x[:, 1:]

    options = {"cases": [{"B": [1, 3, 4]}], "backward": True}
    report = checked(lambda x: x[:, 1:] * x.sum().sign(), upright, rows, **options)
    assert set(verdicts(report).values()) == {("pass", "consistent")} and report
    assert "a branch on a tensor's values in `upright`" in capsys.readouterr().err
    assert "out y: f32[B, 11]" in report.definition
    assert "output.values" in failures(
        checked(lambda x: x[:, 1:], upright, rows, **options)
    )


def test_stored_rows_allow_tensors_that_the_code_holds_casts_or_caches():
    class Routed(nn.Module):
        table = None

        def forward(self, x):
            if self.table is None:
                self.table = x.new_ones(12, 12).triu()
            total, [chosen] = torch.zeros(len(x), 12), torch.where(x[:, 0] > 0)
            total += x
            return total.index_add_(0, chosen, x[chosen].float() @ self.table)

    module = Routed()
    report = checked(
        lambda x: x + x.cumsum(1) * (x[:, :1] > 0), module, lambda: rows(9)
    )
    assert report and "read from a tensor" in report.definition
    assert module.table is None


def test_code_that_reads_bits_runs_in_its_own_types():
    assert checked(torch.signbit, lambda x: x.view(torch.int32) < 0)


def test_code_that_takes_no_symbol_for_a_size_still_gets_formulas():
    def reference(x):
        return x * {3: 3, 4: 4}[x.shape[0]]

    report = checked(lambda x: x * len(x), reference, rows, cases=[{"B": [3, 4]}])
    assert set(verdicts(report).values()) == {("pass", "recomputed")}


def test_a_chain_has_no_formula_just_where_the_language_would_refuse_it():
    from kassay._trace.index import Untranslatable
    from kassay._trace.limits import Limits

    limits, lines = Limits(), ["in t0: f32[2] ~ 1"]
    limits.admit("t0", 1, "1")
    with pytest.raises(Untranslatable):
        for step in range(256):
            formula = f"-max(j<2: abs(t{step}[j]))"
            lines.append(f"let t{step + 1}[i<2] = {formula}")
            limits.admit(f"t{step + 1}", 1, formula)

    def collect(lines):
        definition = "\n".join([*lines, "out y: f32[i<2] = t0[i]"])
        return kassay.compare(None, torch.clone, definition)

    assert collect(lines[:-1])
    with pytest.raises(kassay.Error, match="levels deep"):
        collect(lines)


def test_an_empty_tensor_is_not_zeros_and_may_be_spoiled():
    def inputs():
        generator = torch.Generator(device="cuda").manual_seed(3)
        x = torch.empty(40, device="cuda").exponential_(2, generator=generator)
        return x, torch.empty(40), torch.empty(40)

    def reference(x, y, _):
        return y.copy_(x)

    assert checked(lambda x, y, spare: y.copy_(spare.copy_(x)), reference, inputs)
    assert "output.values" in failures(
        checked(lambda x, y, _: y.add_(x), reference, inputs)
    )


def test_an_argument_that_is_returned_in_part_is_still_an_output():
    assert "output.values" in failures(
        checked(lambda x: x[:4].mul_(2), lambda x: x.mul_(2)[:4])
    )


def test_layers_that_moved_in_a_sequence_are_matched_by_order():
    def layers(*first):
        return nn.Sequential(*first, nn.Linear(12, 12), nn.Linear(12, 12))

    assert checked(layers(nn.Identity()), layers(), lambda: rows(2))


@pytest.mark.parametrize("diagonal", [-2, 1])
def test_a_large_causal_mask_becomes_a_formula(diagonal):
    module = nn.Module()
    module.register_buffer("mask", torch.full([1, 70, 80], -math.inf).triu(diagonal))
    mask = module.mask.clone()
    module.forward = lambda x: x + module.mask[0, :40, :40]
    assert checked(lambda x: x + mask[0, :40, :40], module)


def test_a_neighbour_keeps_what_the_code_needs_of_the_sizes():
    def halves(x):
        return x.view(len(x), 2, -1).sum(1)

    def subjects(**options):
        report = checked(
            halves,
            halves,
            lambda M, N: torch.randn(M, N),
            cases=[{"M": 8, "N": 8, "timed": True}],
            **options,
        )
        return {it.subject for it in report.checks if it.id == "output.values"}

    assert subjects() == {"M=8,N=8", "M=7,N=8"} and subjects(ragged=False) == {
        "M=8,N=8"
    }


def test_a_cast_below_the_problems_type_is_kept():
    def rounded(x):
        return x.to(torch.float8_e4m3fn).float()

    assert checked(rounded, rounded) and not checked(torch.clone, rounded)
    assert (
        "f32("
        not in checked(
            torch.exp, lambda x: x.float().exp().bfloat16(), lambda: vector().bfloat16()
        ).definition
    )


LARGE, SPARE, LAYER = torch.arange(5000.0), torch.zeros(40), nn.Linear(12, 2)


@pytest.mark.parametrize(
    ("reference", "options", "words"),
    [
        (nn.Dropout(), {}, r"random.*\.eval\(\)"),
        (lambda x: x[x > 0], {}, "shape of a result depends.*pad it"),
        (lambda x: torch.randn(40) if x.any() else x, {}, "is random"),
        (
            lambda x: LAYER(x),
            {"inputs": lambda: rows(2), "backward": True},
            "gradient would go unchecked",
        ),
        (lambda x: x + SPARE.copy_(x), {}, "changes a tensor that it holds"),
        (torch.neg, {"cases": [{"N": 2}]}, r"`inputs\(N=2\)` raised TypeError"),
        (torch.neg, {"inputs": lambda: vector().sum().item()}, "`inputs` reads"),
        (torch.neg, {"inputs": lambda: LAYER}, "gave a module"),
        (torch.squeeze, {"inputs": rows, "cases": [{"B": [1, 3]}]}, "differ in rank"),
        (lambda x: x + LARGE[:40], {}, r"\(5000,\).*at most 4,096"),
        (lambda x: x.numpy(), {}, "could not be traced"),
        (torch.neg, {"backward": True}, "requires_grad=True"),
        (lambda x: -x, {"overwrites": ["z"]}, "names z, and the inputs are x"),
        (torch.neg, {"inputs": vector()}, "must be a function"),
        (torch.neg, {"inputs": lambda: LARGE.numpy()}, "NumPy"),
        (torch.neg, {"definition": "in x: f32 ~ 1"}, "either `inputs`"),
        (
            torch.mul,
            {"inputs": lambda K: (vector(), K), "cases": [{"K": [2, 3]}]},
            "shapes of an earlier case",
        ),
    ],
)
def test_what_cannot_be_traced_says_what_to_do(reference, options, words):
    with pytest.raises(kassay.Error, match=words):
        checked(torch.clone, reference, **options)


def test_define_prints_a_definition_that_a_spec_can_use():
    Path("code.py").write_text(
        "import torch\ndef twice(x): return 2 * x\ndef inputs(N): return torch.randn(N)"
    )
    defined = run(sys.executable, "-m", "kassay", "define", "code.py:twice", "N=8")
    assert (
        defined.stdout == "in  x: f32[N] ~ normal(1)\nout y: f32[i<N] = x[i] * 2\n"
    ), defined.stderr
    refused = run(sys.executable, "-m", "kassay", "define", "nothing.py:twice")
    assert refused.returncode == 2 and "nothing.py" in refused.stderr


def test_a_kernel_that_torch_compile_made_is_recorded(monkeypatch):
    """Inductor makes Triton kernels only for a GPU, so this stands in for its launcher."""

    class CachingAutotuner:
        fn = SimpleNamespace(
            __name__="fused_neg", src="def fused_neg(x): tl.store(x, 0)"
        )
        config = SimpleNamespace(kwargs={"XBLOCK": 64}, num_warps=2, num_stages=1)
        launchers = (SimpleNamespace(config=config, shared=0, cache_hash="KEY"),)
        device_props = SimpleNamespace(index=0)

        def run(self, x):
            return -x

    Path("cache/KEY").mkdir(parents=True)
    Path("cache/KEY/fused_neg.cubin").write_bytes(b"machine code")
    inductor = SimpleNamespace(
        CachingAutotuner=CachingAutotuner, triton_cache_dir=lambda _: "cache"
    )
    import triton  # noqa: F401

    monkeypatch.setitem(sys.modules, kassay._inductor.MODULE, inductor)
    assert checked(
        lambda x: CachingAutotuner().run(x), torch.neg, out="run.zip", backend="host"
    )
    code = zipfile.ZipFile(io.BytesIO(stored("code/candidate.bin")))
    [record] = json.loads(code.read("kernels.json"))
    assert (
        record["configuration"]["XBLOCK"] == 64
        and code.read(record["file"]) == b"machine code"
    )
    assert b"tl.store" in stored("sources/candidate/triton/fused_neg.py")


def test_the_gpu_checks_module_passes_on_the_host():
    finished = run(
        sys.executable, REPOSITORY / "tests/gpu/module.py", "run.zip", "--host"
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr


def scattered(x, at):
    return torch.zeros(40).scatter(0, at, x)


def in_reverse(x, at):
    return scattered(x.flip(0), at.flip(0))


@pytest.mark.parametrize(
    ("candidate", "is_right"),
    [
        (scattered, True),
        (in_reverse, True),
        (lambda x, at: torch.zeros(40).scatter_add(0, at, x), False),
        (lambda x, at: scattered(x * 1.001, at), False),
    ],
)
def test_of_values_that_are_scattered_to_one_place_any_may_stay(candidate, is_right):
    report = checked(candidate, scattered, lambda: (1 + torch.rand(24), torch.randint(40, (24,))))
    assert report if is_right else "output.values" in failures(report), report


def test_a_wrong_scatter_does_not_hide_among_many_repeats():
    report = checked(
        lambda x, at: scattered(0.9 * x, at),
        scattered,
        lambda: (torch.randn(640), torch.arange(640) % 40),
    )
    assert "output.values" in failures(report)
