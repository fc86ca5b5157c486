from typing import Literal, Self

from pydantic import Field, model_validator

from seq2seq.models.settings import MultiHeadSettings


class TransformerSettings(MultiHeadSettings):
    feed_forward_size: int | None = Field(None, ge=1, le=65536)
    """Feed-forward size; by default four times `cells`."""
    position_encoding: Literal["sinusoidal", "rotary"] = "sinusoidal"
    """Position encoding: added to the embeddings, or rotary in self-attention, which
    needs an even `cells / heads`."""
    pre_norm: bool = True
    """Pre-norm: layer normalization before each sublayer, not after its residual."""
    biases: bool = False
    """Biases in the attention and feed-forward layers."""

    @model_validator(mode="after")
    def _check_hidden_size(self) -> Self:
        multiple = 2 * (self.heads if self.position_encoding == "rotary" else 1)
        if self.cells % multiple:
            raise ValueError(
                f"model.cells must be a multiple of {multiple} for "
                f"{self.position_encoding} position encoding; got {self.cells}"
            )
        return self


SETTINGS_CLASS = TransformerSettings
