import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seq2seq.models.training.sampled_softmax import sample_candidates

COUNTS = 3000 // np.arange(1, 201)


@given(
    st.lists(st.integers(0, 199), min_size=1), st.integers(16, 250), st.integers(0, 99)
)
def test_candidates_are_ascending_and_include_every_label(labels, size, seed):
    ids, log_probs = sample_candidates(np.array(labels), COUNTS, size, [seed])
    assert len(ids) == min(max(size, len({*labels}) + size // 4), 200)
    assert (np.diff(ids) > 0).all()
    assert np.count_nonzero(log_probs[np.isin(ids, labels)] == 0) == len({*labels})


def test_the_corrected_normalizer_is_unbiased():
    exponentials = np.exp(np.random.default_rng(0).normal(size=200))
    samples = (
        sample_candidates(np.array([3, 150]), COUNTS, 20, [s]) for s in range(3000)
    )
    estimates = [exponentials[ids] @ np.exp(-log_probs) for ids, log_probs in samples]
    assert np.mean(estimates) == pytest.approx(exponentials.sum(), rel=0.02)
