from typing import Literal, Self

from pydantic import Field, model_validator

from seq2seq.models.settings import Settings


class VocabularySettings(Settings):
    kind: Literal["subword", "word"] = "subword"
    """Tokenization: BPE subwords, which encode any text, or words with UNK."""
    joint: bool = False
    """Joint vocabulary: both sides share one, of `source_size`."""
    source_size: int | None = Field(None, ge=4)
    """Source vocabulary size, with 3 special tokens. By default BPE is sized to the
    corpus, and words are limited to 1,000,000."""
    target_size: int | None = Field(None, ge=4)
    """Target vocabulary size."""
    min_size: int = Field(0, ge=0)
    """BPE size minimum when sized to the corpus, unless `largest_size` is lower."""
    largest_size: int = Field(32_000, ge=1000)
    """BPE size limit when sized to the corpus, unless its alphabet needs more."""
    min_count: int = Field(1, ge=1)
    """Minimum frequency: a rarer word is UNK. Not for BPE."""

    @model_validator(mode="after")
    def _check_joint_size(self) -> Self:
        if self.joint and self.target_size not in (None, self.source_size):
            raise ValueError(
                "vocabulary.target_size must be unset or equal to source_size when "
                f"joint is true; got {self.target_size} and {self.source_size}"
            )
        return self
