import numpy as np
import pytest
import tensorflow as tf
from helpers import build_tiny_model, read_weight_arrays

from seq2seq.components.train import embedding_initialization

# Source token i translates to target token i + 20. Token 60 never occurs.
SOURCE_IDS, OFFSET, VOCABULARY_SIZE = np.arange(3, 23), 20, 61


@pytest.mark.parametrize(("is_tied", "size"), [(True, 32), (False, 32), (True, 80)])
def test_a_source_token_starts_nearest_to_its_translation(monkeypatch, is_tied, size):
    sentences = np.random.default_rng(0).choice(SOURCE_IDS, (400, 4))
    sides = [tf.ragged.constant(ids) for ids in (sentences, sentences + OFFSET)]
    monkeypatch.setattr(embedding_initialization, "read_first_pairs", lambda *_: sides)
    model = build_tiny_model(
        VOCABULARY_SIZE,
        1,
        size,
        initial_range=None,
        settings={"tied_embeddings": is_tied},
    )

    embedding_initialization.initialize_embeddings(model, records=None, seed=0)

    arrays = read_weight_arrays(model)
    targets = arrays["softmax/kernel"]
    sources = arrays.get("encoder_embedding/table", targets)
    similarities = sources[SOURCE_IDS] @ targets[SOURCE_IDS + OFFSET].T
    np.testing.assert_array_equal(similarities.argmax(axis=1), np.arange(20))
    np.testing.assert_allclose(np.linalg.norm([sources, targets], axis=2), 1, atol=1e-5)
