import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from torchcrf import CRF

from medlabel.modeling.crf import FastCRF
from medlabel.modeling.fcn_crf.span_decoding import compute_span_probabilities, find_probable_spans
from medlabel.modeling.fcn_crf.tags import IGNORE_INDEX, spans_to_tags, tags_to_spans
from tests.tiny_tagger import needs_cuda


@pytest.fixture(params=["kernels", "scans", pytest.param("cuda", marks=needs_cuda)])
def make_crf(request, monkeypatch):
    if request.param == "scans":  # the code that a GPU runs
        monkeypatch.setattr("medlabel.modeling.crf.SCAN_DEVICE_TYPES", ("cpu",))

    def create_crf(*args, **options):
        torch.manual_seed(0)
        crf = FastCRF(*args, **options)
        for weight in crf.parameters():
            torch.nn.init.normal_(weight)
        return crf.to("cuda" if request.param == "cuda" else "cpu")

    return create_crf


def enumerate_paths(crf, emissions):
    """Return every well-formed path, and its log probability."""
    paths = np.array(list(itertools.product(range(crf.num_tags), repeat=len(emissions))))
    paths = np.array([path for path in paths if (spans_to_tags(tags_to_spans(path), len(path)) == path).all()])
    start, end, transitions = (weight.cpu().double() for weight in crf.parameters())
    scores = emissions.cpu().double()[np.arange(len(emissions)), paths].sum(1)
    scores += start[paths[:, 0]] + transitions[paths[:, :-1], paths[:, 1:]].sum(1) + end[paths[:, -1]]
    return paths, scores.log_softmax(0)


@pytest.mark.parametrize("scale", [1, 80])  # the second is past the range of fp32
def test_constrained_results_equal_enumeration(make_crf, scale):
    crf = make_crf(9, constrained=True)
    offsets = np.array([0, 2, 3, 6])
    emissions = (scale * torch.randn(6, 9)).to(crf.transitions.device)
    best_path = crf.find_best_path(emissions, offsets)
    marginals = crf.compute_marginals(emissions, offsets)[0].cpu()
    tags, expected = [], []
    for start, end in itertools.pairwise(offsets):
        paths, log_probabilities = enumerate_paths(crf, emissions[start:end])
        assert best_path[start:end].tolist() == paths[log_probabilities.argmax()].tolist()
        by_tag = torch.einsum("p,ptk->tk", log_probabilities.exp(), torch.eye(9).double()[paths])
        torch.testing.assert_close(marginals[start:end], by_tag.float(), atol=1e-4, rtol=0)
        tags += paths[-2].tolist()
        expected.append(log_probabilities[-2].item())
    likelihood = crf.compute_log_likelihood(emissions, torch.tensor(tags), offsets)
    assert likelihood.tolist() == pytest.approx(expected, abs=1e-3, rel=1e-6)


def test_emissions_past_the_range_of_fp64_give_finite_results(make_crf):
    crf = make_crf(9, constrained=True)
    emissions, offsets = (2000 * torch.randn(60, 9)).to(crf.transitions.device).requires_grad_(), np.array([0, 25, 60])
    likelihood = crf.compute_log_likelihood(emissions, torch.zeros(60, dtype=torch.long), offsets).sum()
    gradients = torch.autograd.grad(likelihood, [emissions, crf.transitions])
    assert all(
        tensor.isfinite().all() for tensor in (likelihood, *gradients, *crf.compute_marginals(emissions, offsets))
    )


def test_partial_likelihood_and_gradients_equal_enumeration(make_crf):
    crf = make_crf(9, constrained=True)
    emissions, offsets = torch.randn(9, 9).to(crf.transitions.device).requires_grad_(), np.array([0, 4, 6, 9])
    tags = np.array([1, 3, 0, 0, 5, 7, 0, 0, 4])
    allowed_tags = np.eye(9, dtype=bool)[tags]
    allowed_tags[[2, 3, 6, 7], 5:] = True  # the second type is unlabelled in the first and last sequences
    expected = []
    for start, end in itertools.pairwise(offsets):
        paths, log_probabilities = enumerate_paths(crf, emissions[start:end])
        expected.append(log_probabilities[allowed_tags[np.arange(start, end), paths].all(1)].logsumexp(0))
    actual = crf.compute_log_likelihood(emissions, torch.from_numpy(tags), offsets, allowed_tags).cpu()
    results = [
        [likelihood, *torch.autograd.grad(likelihood @ torch.tensor([1.0, 2, 3]), [emissions, *crf.parameters()])]
        for likelihood in (actual, torch.stack(expected).float())
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_span_probabilities_equal_enumeration(make_crf):
    crf = make_crf(5, constrained=True)
    emissions, offsets = torch.randn(7, 5).to(crf.transitions.device), np.array([0, 5, 7])
    expected = Counter()
    for offset, end in itertools.pairwise(offsets):
        for path, log_probability in zip(*enumerate_paths(crf, emissions[offset:end]), strict=True):
            for span_start, span_end, type_index in tags_to_spans(path):
                expected[offset + span_start, offset + span_end, type_index] += log_probability.exp().item()
    tensors = *crf.compute_marginals(emissions, offsets), crf.transitions.detach().exp()
    posterior = [tensor.cpu().numpy() for tensor in tensors]
    spans = find_probable_spans(*posterior, 0.01)
    actual = dict(zip(map(tuple, spans), compute_span_probabilities(spans, *posterior), strict=True))
    assert actual == pytest.approx({span: p for span, p in expected.items() if p >= 0.01}, abs=1e-5)
    assert (spans[:, 1] - spans[:, 0]).max() > 2


def make_batch(crf, lengths=(12, 1, 7, 12)):
    mask = torch.arange(12) < torch.tensor(lengths)[:, None]
    tensors = torch.randn(*mask.shape, crf.num_tags), torch.randint(crf.num_tags, mask.shape), mask
    return [tensor.to(crf.transitions.device) for tensor in tensors]


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_loss_gradients_and_paths_equal_pytorch_crf(make_crf, batch_first, reduction):
    crf = make_crf(61, batch_first)
    reference = CRF(61, batch_first).to(crf.transitions.device)
    reference.load_state_dict(crf.state_dict())
    emissions, tags, mask = (tensor if batch_first else tensor.transpose(0, 1) for tensor in make_batch(crf))
    emissions.requires_grad_()
    results = []
    for model in (crf, reference):
        likelihood = model(emissions, tags, mask, reduction)
        weighted = likelihood * torch.arange(1, likelihood.numel() + 1, device=likelihood.device)
        results.append([likelihood, *torch.autograd.grad(weighted.sum(), [emissions, *model.parameters()])])
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-4)
    assert crf.decode(emissions, mask) == reference.decode(emissions, mask)


def test_ignored_tags_are_skipped_at_any_position(make_crf):
    crf = make_crf(7, True)
    emissions, tags, _ = make_batch(crf)
    tags[0, [0, 5, 11]] = tags[1] = IGNORE_INDEX
    keep_mask = tags[0] != IGNORE_INDEX
    likelihood = crf(emissions, tags, reduction="none")
    torch.testing.assert_close(
        likelihood[0], CRF.forward(crf, emissions[:1, keep_mask], tags[:1, keep_mask], keep_mask[None, keep_mask])
    )
    assert likelihood[1] == 0
    assert crf.decode(emissions, tags != IGNORE_INDEX)[1] == []
    assert crf(emissions, torch.full_like(tags, IGNORE_INDEX)) == 0


def test_bf16_loses_only_the_rounding_of_the_inputs(make_crf):
    crf = make_crf(61, True)
    emissions, tags, mask = make_batch(crf)
    emissions = (10 * emissions).bfloat16().requires_grad_()
    expected = CRF.forward(crf, emissions.float(), tags, mask)
    with torch.autocast(emissions.device.type, torch.bfloat16):
        likelihood = crf(emissions, tags, mask)
        gradients = torch.autograd.grad(likelihood, [emissions, crf.transitions])
    torch.testing.assert_close(likelihood, expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(gradients[1], torch.autograd.grad(expected, crf.transitions)[0], atol=1e-3, rtol=0)


def test_viterbi_path_is_well_formed_for_any_emissions(make_crf):
    crf = make_crf(13, True, constrained=True)
    emissions, _, mask = make_batch(crf)
    emissions[..., 2::4] += 1000  # the middle of an entity, everywhere
    for path in map(np.array, crf.decode(emissions, mask)):
        assert spans_to_tags(tags_to_spans(path), len(path)).tolist() == path.tolist()
