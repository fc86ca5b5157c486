"""The weights at validations, from which the final weights are selected or averaged."""

from collections.abc import Callable
from pathlib import Path

from seq2seq.components import progress
from seq2seq.components.train.checkpoints import CheckpointHeader, Checkpoints
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import TrainingState, Validation, select_validations
from seq2seq.models.weights import ShardedWeights, assign_weights


class Snapshots:
    def __init__(
        self, directory: Path, weights: ShardedWeights, settings: TrainSettings
    ) -> None:
        self._files = Checkpoints(directory)
        self._weights, self._settings = weights, settings

    def save_if_selected(self, header: CheckpointHeader) -> None:
        """Saves the weights just validated, if they may be needed at the end."""
        is_used = self._settings.keep == "best" or self._settings.average > 1
        if is_used and header.state.step in self._select_steps(header.state):
            self._files.save(header, self._weights)

    def delete_unselected(self, *states: TrainingState) -> None:
        steps = [step for state in states for step in self._select_steps(state)]
        self._files.delete_all_except(steps)

    def load_final_weights(
        self, state: TrainingState, validate: Callable[[], Validation]
    ) -> Validation:
        """Loads the average of the selected weights, or the first of them.

        With `train.keep=best`, an average that is worse than the best is discarded.
        """
        first, *others = select_validations(state.validations, self._settings)
        if others:
            steps = self._select_steps(state)
            self._load_average(steps)
            average = validate()
            is_no_worse = average.ranking_key >= first.ranking_key
            if self._settings.keep == "last" or is_no_worse:
                progress.log_message(f"  kept the average of steps {sorted(steps)}")
                return average
        if others or first.step != state.step:
            self._load_average([first.step])
        progress.log_message(f"  kept the weights of step {first.step:,}")
        return first

    def _select_steps(self, state: TrainingState) -> list[int]:
        selected = select_validations(state.validations, self._settings)
        return [validation.step for validation in selected]

    def _load_average(self, steps: list[int]) -> None:
        # One weight at a time, to bound memory use.
        for name, shards in self._weights.items():
            average = self._files.average_weight(name, steps)
            assign_weights({name: shards}, {name: average})
