import numpy as np
import pytest
import tensorflow as tf
from helpers import build_tiny_model, pad_ids

from seq2seq.models.text.special_tokens import PAD
from seq2seq.models.training.scheduled_sampling import ScheduledSampling
from seq2seq.models.training.teacher_forcing import shift_right


@pytest.mark.parametrize("rate", [0.0, 0.3, 1.0])
def test_a_share_of_the_inputs_become_the_previous_positions_prediction(rate):
    model, random = build_tiny_model(200), np.random.default_rng(0)
    ids = pad_ids([random.integers(3, 200, n) for n in random.integers(1, 9, 300)])
    inputs = shift_right(ids).numpy()
    predictions = 3 + np.argmax(model.keras_model([ids, inputs])[:, :-1, 3:], axis=2)

    sampling = ScheduledSampling(tf.constant(rate), [1, 2])
    mixed = sampling.mix_predictions(model, inputs, model.encode_source(ids)).numpy()

    is_changed = (mixed != inputs)[:, 1:]
    np.testing.assert_array_equal(mixed[:, 0], inputs[:, 0])
    np.testing.assert_array_equal(mixed == PAD, inputs == PAD)
    np.testing.assert_array_equal(mixed[:, 1:][is_changed], predictions[is_changed])
    assert is_changed[inputs[:, 1:] != PAD].mean() == pytest.approx(rate, abs=0.04)
