"""The settings that every architecture has, and those of beam search."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from seq2seq.models.text.limits import MAX_BEAM_SIZE


class Settings(BaseModel):
    """Immutable and typed; a field's docstring is its entry in the manual."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class ModelSettings(Settings):
    """The base class of each architecture's settings."""

    # No subclass may change this default: cache keys leave defaults out.
    architecture: str = "lstm"
    """Model architecture: `lstm`, `transformer`, `gru` or `convs2s`."""
    layers: int = Field(2, ge=1, le=32)
    """Number of decoder layers."""
    encoder_layers: int | None = Field(None, ge=1, le=32)
    """Number of encoder layers; null means `layers`. `fit` chooses it for a Transformer
    or ConvS2S."""
    cells: int = Field(256, ge=1, le=16384)
    """Hidden size of each layer, and the embedding size."""
    tied_embeddings: bool = False
    """Weight tying: one matrix for both embeddings and the output projection. It needs
    `vocabulary.joint`."""

    @property
    def hidden_size(self) -> int:
        return self.cells

    @property
    def token_vector_size(self) -> int:
        """The size of the embeddings, and of the output projection's input."""
        return self.cells

    @property
    def encoder_depth(self) -> int:
        return self.encoder_layers or self.layers

    @property
    def decoder_depth(self) -> int:
        return self.layers

    @property
    def has_attention(self) -> bool:
        """Whether the decoder attends to the source, as coverage and alignment need."""
        return True


class MultiHeadSettings(ModelSettings):
    heads: int = Field(1, ge=1)
    """Number of attention heads; it must divide `cells`."""

    @model_validator(mode="after")
    def _check_head_count(self) -> Self:
        if self.cells % self.heads:
            raise ValueError(
                f"model.cells must be a multiple of model.heads={self.heads}; "
                f"got {self.cells}"
            )
        return self


class SearchSettings(Settings):
    beam_size: int = Field(5, ge=1, le=MAX_BEAM_SIZE)
    """Beam size of the `serving_default` signature."""
    beam_margin: float | None = Field(None, gt=0)
    """Beam pruning threshold: a hypothesis is dropped when its log probability is this
    far below the best, as in GNMT. Null turns it off."""
    length_penalty: float = Field(0.0, ge=0, le=5)
    """Length normalization, GNMT's alpha: a log probability is divided by
    ((5 + tokens) / 6) ** alpha."""
    coverage_penalty: float = Field(0.0, ge=0, le=5)
    """Coverage penalty, GNMT's beta, for source tokens that got little attention."""
    repetition_penalty: float = Field(0.0, ge=0, le=100)
    """Repetition penalty for each repeated n-gram of 3 tokens, beyond an allowance for
    the source's own repeats."""
