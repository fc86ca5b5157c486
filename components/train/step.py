"""One update: gradient accumulation, all-reduce, clipping and the optimizer step."""

import numpy as np
import tensorflow as tf

from seq2seq.components.train.batches import Batch
from seq2seq.components.train.devices import Devices
from seq2seq.components.train.settings import TrainSettings
from seq2seq.models.base import Seq2SeqModel
from seq2seq.models.training.gradients import (
    Gradient,
    Objective,
    add_gradients,
    compute_summed_gradients,
    deduplicate_rows,
)
from seq2seq.models.training.optimizers import SGD, AdamW, Optimizer
from seq2seq.models.training.sampled_softmax import Candidates
from seq2seq.models.training.scheduled_sampling import ScheduledSampling
from seq2seq.models.training.soap import SOAP
from seq2seq.models.weights import ShardedWeights, get_named_weights

type LossAndGradients = tuple[tf.Tensor, list[Gradient]]
"""Summed over target tokens, and not yet normalized."""


class TrainStep:
    def __init__(
        self, model: Seq2SeqModel, settings: TrainSettings, devices: Devices
    ) -> None:
        self._model = model
        self._settings = settings
        self._strategy = devices.strategy
        weights = get_named_weights(model.keras_model)
        with devices.strategy.scope():
            self.optimizer = _create_optimizer(weights, settings)
        # Dynamic dimensions let one trace serve every batch shape.
        ids_spec = tf.TensorSpec([None] * 4, tf.int32)
        candidates_spec = Candidates(
            tf.TensorSpec([None], tf.int32), tf.TensorSpec([None])
        )
        self.function = tf.function(
            self._update_all_replicas,
            [ids_spec, ids_spec, candidates_spec, tf.TensorSpec([4])],
            autograph=False,
        )

    def __call__(
        self, batch: Batch, learning_rate: float, step: int, progress: float = 1
    ) -> tf.Tensor:
        """Applies update number `step`, and returns `[loss_sum, unclipped_norm]`.

        On a GPU the result is asynchronous; reading it blocks until the update ends.

        Args:
            progress: The fraction of the schedule that has passed.
        """
        by_tokens = self._settings.batch_unit == "tokens"
        normalizer = batch.target_token_count if by_tokens else batch.pair_count
        scalars = np.array([normalizer, learning_rate, step, progress], np.float32)
        return self.function(batch.source, batch.target, batch.candidates, scalars)

    def _update_all_replicas(self, *inputs: tf.Tensor) -> tf.Tensor:
        results = self._strategy.run(self._update_replica, inputs)
        return tf.stack(self._strategy.experimental_local_results(results)[0])

    def _update_replica(
        self,
        source_ids: tf.Tensor,
        target_ids: tf.Tensor,
        candidates: Candidates,
        scalars: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        context = tf.distribute.get_replica_context()
        replica = context.replica_id_in_sync_group
        normalizer, learning_rate, step, progress = tf.unstack(scalars)
        seed = tf.cast(step, tf.int32) * context.num_replicas_in_sync + replica
        loss, gradients = self._accumulate_gradients(
            source_ids[replica],
            target_ids[replica],
            self._create_objective(candidates, seed, progress),
        )
        if context.num_replicas_in_sync > 1:
            # Embedding gradients stay sparse: each row that was read is sent once.
            local_sums = [loss, *map(deduplicate_rows, gradients)]
            loss, *gradients = context.all_reduce("SUM", local_sums)
        norm = self.optimizer.apply_gradients(
            gradients, normalizer, learning_rate, step
        )
        return loss, norm

    def _create_objective(
        self, candidates: Candidates, seed: tf.Tensor, progress: tf.Tensor
    ) -> Objective:
        settings = self._settings
        rate = settings.scheduled_sampling_rate
        return Objective(
            settings.label_smoothing,
            candidates if settings.sampled_softmax_size else None,
            ScheduledSampling(rate * progress, [settings.seed, seed]) if rate else None,
        )

    def _accumulate_gradients(
        self, source_ids: tf.Tensor, target_ids: tf.Tensor, objective: Objective
    ) -> LossAndGradients:
        """Sums over the first axis of `[micro_batches, rows, length]` ids."""

        def compute_micro_batch(index: tf.Tensor | int) -> LossAndGradients:
            return compute_summed_gradients(
                self._model,
                self.optimizer.variables,
                source_ids[index],
                target_ids[index],
                objective,
            )

        def add_micro_batch(
            index: tf.Tensor, sums: LossAndGradients
        ) -> tuple[tf.Tensor, LossAndGradients]:
            addends = compute_micro_batch(index)
            return index + 1, tf.nest.map_structure(_add_on_device, sums, addends)

        if self._settings.accumulate == 1:
            return compute_micro_batch(0)
        _, sums = tf.while_loop(
            lambda index, _: index < self._settings.accumulate,
            add_micro_batch,
            (1, compute_micro_batch(0)),
            parallel_iterations=1,
        )
        return sums


def _create_optimizer(weights: ShardedWeights, settings: TrainSettings) -> Optimizer:
    if settings.optimizer == "sgd":
        return SGD(weights, settings.clip_norm)
    optimizer_class = SOAP if settings.optimizer == "soap" else AdamW
    return optimizer_class(weights, settings.clip_norm, settings.weight_decay)


def _add_on_device(total: Gradient, addend: Gradient) -> Gradient:
    with tf.device(addend.device):
        return add_gradients(total, addend)
