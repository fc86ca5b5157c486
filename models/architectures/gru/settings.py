from typing import Literal

from pydantic import Field

from seq2seq.models.settings import ModelSettings


class GRUSettings(ModelSettings):
    attention: Literal["additive"] | None = None
    """Attention type: Bahdanau's (`additive`) or none (`null`)."""
    bidirectional: bool = False
    """Bidirectional encoder, with `cells` in each direction."""
    embedding_size: int | None = Field(None, ge=1, le=16384)
    """Embedding size, and that of the maxout layer; by default `cells`."""

    @property
    def token_vector_size(self) -> int:
        return self.embedding_size or self.cells

    @property
    def has_attention(self) -> bool:
        return self.attention is not None


SETTINGS_CLASS = GRUSettings
