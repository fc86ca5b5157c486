from pydantic import Field, field_validator

from seq2seq.models.settings import ModelSettings


class ConvS2SSettings(ModelSettings):
    kernel_size: int = Field(3, ge=3, le=31)
    """Convolution width, an odd number of tokens."""

    @field_validator("kernel_size")
    @classmethod
    def _check_is_odd(cls, size: int) -> int:
        if size % 2 == 0:
            raise ValueError(f"kernel_size must be odd; got {size}")
        return size


SETTINGS_CLASS = ConvS2SSettings
