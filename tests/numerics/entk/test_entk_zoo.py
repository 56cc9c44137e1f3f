"""Every route to the kernel, on every model of the zoo, against the brute-force Jacobian."""

import pytest
import torch
from scipy.linalg import hadamard

from slopecheck.numerics import ExperimentError, Tracker, entk, lnp, residual_spectrum
from slopecheck.numerics.general.entk import trace


def tolerance(case):
    """Hugging Face's Llama normalises in single precision."""
    return 1e-5 if "LlamaRMSNorm" in repr(case.model) else 1e-10


def test_exact_probe(zoo):
    case, truth = zoo
    found = lnp(*case.arguments, probes="exact")
    for name in ("chi_loss", "chi_net", "chi_pos", "delta_loss"):
        assert getattr(found, name) == pytest.approx(getattr(truth, name), rel=tolerance(case))
    assert (found.chi_net_error, found.chi_pos_error, found.outputs) == (0, 0, len(truth.residual))
    assert bool(found.general) == case.general, found.general


def test_estimate_is_unbiased(zoo, monkeypatch):
    """A Hadamard matrix's rows have the second moments of random signs exactly, so their mean is the expectation."""
    case, truth = zoo
    order = 1 << (len(truth.residual) - 1).bit_length()
    rows = iter(torch.tensor(hadamard(order), dtype=torch.float64))
    monkeypatch.setattr(trace, "_signs", lambda at, rng: at.with_padding(next(rows)[: at.size]))
    monkeypatch.setattr(trace, "_exact_passes", lambda at, samples: order + 1)
    assert lnp(*case.arguments, probes=order).chi_net == pytest.approx(truth.chi_net, rel=tolerance(case))
    assert next(rows, None) is None


def test_kernel_and_its_modes(zoo):
    case, truth = zoo
    kernel = entk(*case.arguments)
    assert (kernel.matrix - truth.kernel).norm() < tolerance(case) * truth.kernel.norm()
    torch.testing.assert_close(kernel.residual, truth.residual)
    assert kernel.spectrum().chi_pos == pytest.approx(lnp(*case.arguments, "exact").chi_pos, rel=tolerance(case))


def test_quadrature_has_the_moments_of_the_spectrum(zoo):
    case, truth = zoo
    if "scale_grad_by_freq" in repr(case.model):  # torch's double backward leaves that scaling out
        with pytest.raises(ExperimentError, match="double backward"):
            residual_spectrum(*case.arguments)
        return
    found = residual_spectrum(*case.arguments, steps=2)
    for power in range(4):
        moment = truth.residual @ truth.kernel.matrix_power(power) @ truth.residual / truth.chi_loss
        assert float(found.weights @ found.nodes**power) == pytest.approx(float(moment), rel=100 * tolerance(case))


def test_tracker(zoo):
    case, truth = zoo
    with Tracker(case.model, probes="exact") as tracker:
        tracker.observe(case.loss_fn(case.model(case.inputs), case.targets)).backward()
    assert tracker.rows[0]["chi_pos"] == pytest.approx(truth.chi_pos, rel=tolerance(case))
