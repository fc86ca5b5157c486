from typing import Literal, Self

from pydantic import model_validator

from seq2seq.models.settings import MultiHeadSettings


class LSTMSettings(MultiHeadSettings):
    reverse_source: bool = True
    """Source reversal: whether the encoder reads each sentence backwards."""
    attention: Literal["dot", "additive"] | None = None
    """Attention type: scaled dot-product (`dot`), Bahdanau's (`additive`) or none
    (`null`)."""
    bidirectional: bool = False
    """Bidirectional first encoder layer, with half of `cells` in each direction."""
    residual: bool = False
    """Residual connections around every layer but the decoder's first."""
    layer_norm: bool = False
    """Layer normalization of each layer's output."""

    @property
    def has_attention(self) -> bool:
        return self.attention is not None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not self.attention and (self.heads > 1 or self.encoder_depth != self.layers):
            raise ValueError(
                "without model.attention, set model.heads=1 and "
                f"model.encoder_layers=null; got {self.heads} and {self.encoder_layers}"
            )
        if self.bidirectional and self.cells % 2:
            raise ValueError(
                "model.cells must be even when model.bidirectional is true; "
                f"got {self.cells}"
            )
        return self


SETTINGS_CLASS = LSTMSettings
