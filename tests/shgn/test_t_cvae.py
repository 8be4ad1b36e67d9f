"""T-CVAE, on packed stories, against PyTorch on each alone."""

import functools

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.distributions import Normal, kl_divergence

from common.nn.model import LAST_STEP, loss_terms
from shgn_jax.models.t_cvae import TCvae, TCvaeConfig, noise_keys
from tests.shgn import vaswani
from tests.shgn.vaswani import PLACES, SIZES, STORIES, TOKENIZER, ids_of, linear

LATENT, EMBEDDING = 3, 6
MODEL = TCvae(
    TCvaeConfig(
        len(TOKENIZER), EMBEDDING, **SIZES | {"layers": 2}, latent_width=LATENT, annealing_steps=200
    )
)


@pytest.fixture(scope="module")
def params():
    return vaswani.both_params(MODEL)


def reference(p, story, noise):
    """Returns the prior, and the reconstruction and KL terms, from one sequence and a mask."""

    def embed(ids, before_ending):
        sentence = p["sentences"][before_ending].expand(len(ids), -1)
        parts = p["words"]["embedding"][ids], sentence, vaswani.sinusoids(len(ids), EMBEDDING)
        return linear(p["projection"], torch.cat(parts, 1))

    def pooled(states):
        return vaswani.attention(p["pooling"], p["query"][None], states)[0]

    def normal(outputs):
        return Normal(outputs[:LATENT], (outputs[LATENT:] / 2).exp())

    *context, ending = map(ids_of, story)
    parts = [embed([*ids, TOKENIZER.end], len(context) - n) for n, ids in enumerate(context)]
    given, x = sum(map(len, parts)), torch.cat([*parts, embed([TOKENIZER.start, *ending], 0)])
    mask = vaswani.causal(len(x))
    mask[:, :given] = True
    states = vaswani.stack(p["stack"], x, mask)
    hidden = linear(p["prior_hidden"], pooled(states[:given])).tanh()
    prior = normal(linear(p["prior_output"], hidden))
    posterior = normal(linear(p["posterior_output"], pooled(vaswani.stack(p["stack"], x))))
    z = (posterior.mean + posterior.stddev * noise).expand(len(x) - given, -1)
    combined = linear(p["combination"], torch.cat([states[given:], z], 1)).tanh()
    labels = torch.tensor([*ending, TOKENIZER.end])
    loss = F.cross_entropy(vaswani.logits(p["vocabulary"], combined), labels, reduction="sum")
    return prior, float(loss), float(kl_divergence(posterior, prior).sum())


def noise_of(key):
    return torch.tensor(np.array(jax.random.normal(key, (LATENT,))))


def test_training_and_scoring_both_pay_the_whole_negative_elbo(params):
    (params, p), batch = params, vaswani.packed(MODEL)
    keys = noise_keys(batch["inputs"]["context"], LAST_STEP, MODEL.max_tokens)[PLACES >= 0]
    expected = np.array(
        [reference(p, story, noise_of(key))[1:] for story, key in zip(STORIES, keys, strict=True)]
    )

    @jax.jit
    def compute(params, batch):
        losses = MODEL.bind({"params": params}).target_losses(batch["inputs"], batch["target"])
        return loss_terms(MODEL, params, batch), losses

    terms, losses = compute(params, batch)

    segments = batch["target"].tokens.segments
    of_stories = [vaswani.of_story(losses, segments, n).sum() for n in range(len(STORIES))]
    np.testing.assert_allclose(of_stories, expected.sum(1), rtol=1e-4)
    means = [*expected.sum(0), expected.sum()] / (segments > 0).sum()
    np.testing.assert_allclose([terms[x].mean for x in ("lm", "kl", "words")], means, rtol=1e-4)
    assert not MODEL.has_exact_likelihood


def test_writing_draws_from_the_prior_or_else_takes_its_mean(params):
    (params, p), keys = params, jax.random.split(jax.random.key(1), len(STORIES))
    inputs = vaswani.packed(MODEL, np.arange(len(STORIES))[:, None])["inputs"]
    start = functools.partial(MODEL.apply, {"params": params}, inputs, beams=1, method="start")

    drawn, central = jax.jit(lambda keys: (start(keys).latents, start(None).latents))(keys)

    for n, story in enumerate(STORIES):
        prior = reference(p, story, 0)[0]
        expected = prior.mean + prior.stddev * noise_of(keys[n])
        np.testing.assert_allclose(central[n, 0], prior.mean, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(drawn[n, 0], expected, rtol=1e-4, atol=1e-4)


def test_the_noise_depends_on_the_story_and_the_step_but_not_on_its_place():
    def keys(places, step):
        context = vaswani.packed(MODEL, places)["inputs"]["context"]
        found = jax.random.key_data(noise_keys(context, np.int32(step), MODEL.max_tokens))
        return [tuple(np.asarray(found)[places == n][0]) for n in range(len(STORIES))]

    assert keys(PLACES, 1) == keys(np.array([[-1, 0], [1, 2]]), 1)
    assert len({*keys(PLACES, 1), *keys(PLACES, 2)}) == 2 * len(STORIES)


def test_the_weight_of_the_kl_term_rises_to_one():
    weights = [float(MODEL.loss_weights(step)["kl"]) for step in (1, 50, 200, LAST_STEP)]
    assert weights == pytest.approx([0.005, 0.25, 1, 1])
