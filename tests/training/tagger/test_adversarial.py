import torch

from medlabel.training.tagger.adversarial import PERTURBATION_NORM, iterate_adversarial_passes
from medlabel.training.tagger.collator import TaggingCollator
from tests.tiny_tagger import build_untrained_model, make_records


def compute_pass_losses(model, batch, progress):
    losses = []
    for _ in iterate_adversarial_passes(model.network.embeddings, progress, 0.5):
        loss = model(**batch).loss
        loss.backward()
        losses.append(loss.item())
    return losses


def test_late_steps_add_a_pass_with_a_higher_loss_and_leave_no_hook():
    model = build_untrained_model(dropout=0, input_dropout=0, feature_dropout=0).train()
    batch = TaggingCollator(model)(make_records(count=8))
    clean_loss, adversarial_loss = compute_pass_losses(model, batch, progress=0.5)
    assert adversarial_loss > clean_loss
    assert compute_pass_losses(model, batch, progress=0.4) == [clean_loss]


def test_overflowed_gradient_gives_no_perturbation():
    embeddings = torch.nn.Embedding(2, 3)
    passes = iterate_adversarial_passes(embeddings, 0, 1)
    next(passes)
    (embeddings(torch.arange(2)) * torch.tensor([[torch.inf], [1e-15]])).sum().backward()
    next(passes)
    perturbation = embeddings(torch.arange(2)) - embeddings.weight
    torch.testing.assert_close(perturbation.norm(dim=1), torch.tensor([0, PERTURBATION_NORM]))
