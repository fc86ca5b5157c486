from typing import Literal, Self

from pydantic import Field, model_validator

from seq2seq.models.settings import Settings


class TrainSettings(Settings):
    optimizer: Literal["adamw", "soap", "sgd"] = "adamw"
    """Optimizer. SOAP is AdamW with a preconditioner, and needs fewer steps. SGD has
    no momentum."""
    learning_rate: float = Field(0.003, gt=0)
    """Learning rate (peak)."""
    schedule: Literal["cooldown", "inverse_sqrt", "halving", "constant"] = "cooldown"
    """Learning rate schedule: linear decay to 0 over the second half, decay with the
    inverse square root of the step (Vaswani et al.), or five halvings in the last third
    (Sutskever et al.)."""
    warmup_steps: int = Field(100, ge=0)
    """Linear warmup, in steps."""
    weight_decay: float = Field(0.01, ge=0)
    """Weight decay; not for SGD."""
    clip_norm: float = Field(5.0, gt=0)
    """Gradient clipping: the maximum global L2 norm."""
    initial_range: float | None = Field(None, gt=0)
    """Initialization: uniform within ± this. By default the range depends on each
    matrix's shape, and biases are zero."""
    embedding_initialization: Literal["random", "cooccurrence"] = "random"
    """Embedding initialization: random, or from the corpus's co-occurrence counts."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Dropout rate of the embeddings and of each layer's output, in steps of 1/256."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """Label smoothing: the mass spread over the vocabulary."""
    sampled_softmax_size: int | None = Field(None, ge=16)
    """Sampled softmax (Jean et al. 2015): the number of target tokens that a batch's
    loss is computed over, its own and a sample; at least 16. Null means all."""
    scheduled_sampling_rate: float = Field(0.0, ge=0, le=1)
    """Scheduled sampling: the final share of decoder inputs that are the model's own
    predictions. It rises linearly from 0."""
    renaming: float = Field(0.0, ge=0, le=1)
    """Data augmentation for copying names and numbers: the fraction of each epoch's
    pairs in which a word on both sides is replaced by a random string."""
    batch_size: int = Field(128, ge=1)
    """Batch size, summed over all devices."""
    batch_unit: Literal["sentences", "tokens"] = "sentences"
    """Batch type: `batch_size` and loss normalization count pairs or target tokens."""
    accumulate: int = Field(1, ge=1, le=1024)
    """Gradient accumulation steps."""
    seed: int = Field(1, ge=0, lt=2**30)
    """Random seed of initialization, batch order and dropout."""
    keep: Literal["best", "last"] = "best"
    """Checkpoint selection: the highest dev BLEU, or the last."""
    average: int = Field(1, ge=1, le=100)
    """Checkpoint averaging: how many best or last to average."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Mixed precision: `auto` is bfloat16 where supported, else float32."""

    max_epochs: float | None = Field(10.0, gt=0)
    """Maximum number of epochs."""
    max_minutes: float | None = Field(None, gt=0)
    """Maximum training time, for each ensemble member."""
    max_steps: int | None = Field(None, ge=1)
    """Maximum number of updates. Unless it is the only limit, it truncates the learning
    rate schedule, which the other two rescale."""
    patience: int | None = Field(5, ge=1)
    """Early stopping: validations in a row with no better dev BLEU or perplexity."""
    validation_steps: int | None = Field(None, ge=1)
    """Validation interval in steps; by default an epoch, within 200 to 5,000. While
    time is the nearest limit, the default is at least two minutes."""
    checkpoint_steps: int = Field(5000, ge=1)
    """Checkpoint step interval."""
    checkpoint_minutes: float = Field(10.0, gt=0)
    """Checkpoint interval in minutes."""
    strategy: Literal["auto", "mirrored", "layer_placement", "multi_worker"] = "auto"
    """Distribution strategy; `auto` mirrors over all GPUs."""
    devices: int | None = Field(None, ge=1, le=64)
    """Device count: by default all GPUs, or one CPU. CPU devices are logical."""

    @model_validator(mode="after")
    def _check_has_limit(self) -> Self:
        if not (self.max_epochs or self.max_minutes or self.max_steps):
            raise ValueError("one of max_epochs, max_minutes and max_steps must be set")
        return self


RESUMABLE_SETTINGS = {
    "max_epochs",
    "max_minutes",
    "max_steps",
    "patience",
    "validation_steps",
    "checkpoint_steps",
    "checkpoint_minutes",
    "strategy",
    "devices",
}
"""The settings that can change without invalidating a run's checkpoints."""


class EnsembleSettings(Settings):
    size: int = Field(1, ge=1, le=32)
    """Ensemble size: models trained in sequence, with successive seeds."""
