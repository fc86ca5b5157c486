"""The Python inference API, for a local SavedModel or a remote server."""

import contextlib
import operator
import os
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from seq2seq.serving import contract
from seq2seq.serving.errors import Refused, ServingError, TranslationWarning
from seq2seq.serving.kernels import prefer_onednn
from seq2seq.serving.resolution import resolve_model

if TYPE_CHECKING:
    import grpc

    from seq2seq.serving.tensors import Arrays

Texts = Sequence[str]
Row = dict[str, Any]

_SEARCH_SIGNATURES = (
    contract.TRANSLATE,
    contract.TRANSLATE_WITH_BEAM,
    contract.BEAM_SEARCH,
)
_MIN_ROWS_FOR_CONCURRENCY = 256


class Hypothesis(NamedTuple):
    text: str
    score: float
    """The log probability, with the length, coverage and repetition penalties."""


class Score(NamedTuple):
    log_probability: float
    tokens: int
    """The number of target tokens, including EOS."""


class Alignment(NamedTuple):
    source: list[str]
    target: list[str]
    weights: np.ndarray
    """Attention weights, `[target_length, source_length]`."""


class Backend(Protocol):
    max_request_rows: int

    @property
    def signatures(self) -> Collection[str]: ...

    def run(self, signature_name: str, inputs: Arrays) -> Arrays: ...


class Translator:
    """Each method takes any number of texts and returns one result per text, in order.

    If some texts exceed the model's limits, it raises `Refused`, which holds the
    other results. If some translations are truncated, it issues a `TranslationWarning`.
    """

    def __init__(self, backend: Backend, card: contract.ModelCard | None) -> None:
        self._backend = backend
        self.card = card

    def translate(self, texts: Texts, beam_size: int | None = None) -> list[str]:
        if beam_size is None:
            return self._predict(contract.TRANSLATE, _parse_translation, texts)
        signature_name = contract.TRANSLATE_WITH_BEAM
        if signature_name not in self._backend.signatures:
            signature_name = contract.BEAM_SEARCH
        beam_sizes = _repeat_beam_size(beam_size, len(texts))
        return self._predict(
            signature_name, _parse_translation, texts, beam_size=beam_sizes
        )

    def n_best(self, texts: Texts, beam_size: int) -> list[list[Hypothesis]]:
        """Returns up to `beam_size` distinct translations of each text, best first."""
        beam_sizes = _repeat_beam_size(beam_size, len(texts))
        return self._predict(
            contract.BEAM_SEARCH, _parse_hypotheses, texts, beam_size=beam_sizes
        )

    def score(self, texts: Texts, translations: Texts) -> list[Score]:
        """Scores each translation by forced decoding."""
        targets = _encode_translations(translations, texts)
        return self._predict(contract.SCORE, _parse_score, texts, translation=targets)

    def encode(self, texts: Texts) -> list[np.ndarray]:
        """Returns sentence embeddings: a recurrent encoder's final states, or else the
        mean of the encoder's outputs."""
        return self._predict(contract.ENCODE, operator.itemgetter("state"), texts)

    @property
    def can_align(self) -> bool:
        return contract.ALIGN in self._backend.signatures

    def align(self, texts: Texts, translations: Texts) -> list[Alignment]:
        if not self.can_align:
            raise ServingError("This model has no attention, so it cannot align.")
        targets = _encode_translations(translations, texts)
        return self._predict(
            contract.ALIGN, _parse_alignment, texts, translation=targets
        )

    def _predict[T](
        self,
        signature_name: str,
        parse_row: Callable[[Row], T],
        texts: Texts,
        **other_inputs: np.ndarray,
    ) -> list[T]:
        inputs = {"text": _encode_texts(texts), **other_inputs}
        results: list[Any] = [None] * len(texts)
        error_reasons, warning_reasons = {}, {}
        for indices, outputs in self._run_requests(signature_name, inputs):
            for row_index, text_index in enumerate(indices):
                row = {key: values[row_index] for key, values in outputs.items()}
                results[text_index] = parse_row(row)
                if row["error"]:
                    error_reasons[text_index] = row["error"].decode()
                if reason := _get_warning(row):
                    warning_reasons[text_index] = reason
        if warning_reasons:
            warning = TranslationWarning(dict(sorted(warning_reasons.items())))
            warnings.warn(warning, stacklevel=3)
        if error_reasons:
            raise Refused(results, dict(sorted(error_reasons.items())))
        return results

    def _run_requests(
        self, signature_name: str, inputs: Arrays
    ) -> Iterator[tuple[list[int], Arrays]]:
        """Yields each request's row indices in `inputs`, and its outputs."""

        def run_request(indices: list[int]) -> tuple[list[int], Arrays]:
            request = {key: values[indices] for key, values in inputs.items()}
            return indices, self._backend.run(signature_name, request)

        is_search = signature_name in _SEARCH_SIGNATURES
        max_rows = self._backend.max_request_rows
        for indices in _split_requests(signature_name, inputs, max_rows):
            if is_search and len(indices) >= _MIN_ROWS_FOR_CONCURRENCY:
                # Run two half-batches concurrently, so that one's matmuls overlap
                # the other's single-threaded ops.
                with ThreadPoolExecutor(2) as pool:
                    yield from pool.map(run_request, (indices[::2], indices[1::2]))
            else:
                yield run_request(indices)


def load(path: str | os.PathLike) -> Translator:
    """Loads a SavedModel, the newest in a directory of versions, or a run's model."""
    model_directory = resolve_model(Path(path)).path
    prefer_onednn()
    from seq2seq.serving.loader import SavedModel

    model = SavedModel(model_directory)
    return Translator(model, model.card)


def connect(
    address: str = "127.0.0.1:8500",
    name: str = "translator",
    timeout: float = 120,
    credentials: grpc.ChannelCredentials | None = None,
) -> Translator:
    """Connects to TF Serving or `seq2seq serve`, at HOST:PORT or tls://HOST:PORT.

    `timeout` is each request's deadline in seconds. `credentials` implies TLS.
    """
    from seq2seq.serving.channel import open_channel

    # Before TensorFlow's slow import, so that a wrong address fails at once.
    channel = open_channel(address, credentials)
    from seq2seq.serving.remote import RemoteModel

    return Translator(RemoteModel(channel, address, name, timeout), None)


def call_with_partial_results[T](
    method: Callable[..., list[T]], *arguments: Any
) -> tuple[list[T], dict[int, str]]:
    """Returns `method`'s results, empty for rejected rows, and the reasons by index."""
    try:
        return method(*arguments), {}
    except Refused as error:
        return error.results, error.reasons


@contextlib.contextmanager
def collect_warnings() -> Iterator[dict[int, str]]:
    """Yields a dictionary that holds, on exit, the reasons of `TranslationWarning`s."""
    reasons: dict[int, str] = {}
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield reasons
    for warning in caught:
        if isinstance(warning.message, TranslationWarning):
            reasons |= warning.message.reasons


def _parse_translation(row: Row) -> str:
    best = row["translation"] if "translation" in row else row["translations"][0]
    return best.decode()


def _parse_hypotheses(row: Row) -> list[Hypothesis]:
    slots = zip(row["translations"], row["scores"].tolist(), strict=True)
    return [Hypothesis(text.decode(), score) for text, score in slots][: row["count"]]


def _parse_score(row: Row) -> Score:
    return Score(float(row["log_probability"]), int(row["token_count"]))


def _parse_alignment(row: Row) -> Alignment:
    source = [token.decode() for token in row["source"][: row["source_count"]]]
    target = [token.decode() for token in row["target"][: row["target_count"]]]
    return Alignment(source, target, row["weights"][: len(target), : len(source)])


def _get_warning(row: Row) -> str:
    for rank, warning in enumerate(row.get("warnings", ()), 1):
        if warning:
            return f"{warning.decode()} (hypothesis {rank})"
    return row.get("warning", b"").decode()


def _split_requests(
    signature_name: str, inputs: Arrays, max_rows: int
) -> Iterator[list[int]]:
    """Yields the row indices of requests that are within the contract's limits."""
    texts = inputs["text"]
    # Sorting by length minimizes padding, and the model encodes duplicates once.
    sorted_indices = sorted(range(len(texts)), key=lambda i: (len(texts[i]), texts[i]))
    row_bytes = contract.compute_n_best_bytes(signature_name, inputs)
    indices: list[int] = []
    request_bytes = 0
    for index in sorted_indices:
        is_too_large = request_bytes + row_bytes[index] > contract.MAX_N_BEST_BYTES
        if len(indices) == max_rows or is_too_large:
            yield indices
            indices, request_bytes = [], 0
        indices.append(index)
        request_bytes += row_bytes[index]
    if indices:
        yield indices


def _encode_texts(texts: Texts, parameter_name: str = "texts") -> np.ndarray:
    """Returns a vector of UTF-8 `bytes`."""
    if isinstance(texts, str | bytes):
        raise TypeError(f"{parameter_name} must be a list of str; got {texts!r:.40}")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"{parameter_name}[{index}] must be str; got {text!r:.40}")
    # The model rejects a text that is one byte over the limit, so send no more.
    end = contract.MAX_TEXT_BYTES + 1
    encoded = [text[:end].encode(errors="surrogatepass")[:end] for text in texts]
    return np.array(encoded, object)


def _encode_translations(translations: Texts, texts: Texts) -> np.ndarray:
    encoded = _encode_texts(translations, "translations")
    if len(texts) != len(encoded):
        raise ValueError(
            "texts and translations must have equal length; "
            f"got {len(texts)} and {len(encoded)}"
        )
    return encoded


def _repeat_beam_size(beam_size: int, row_count: int) -> np.ndarray:
    """Clamps to int32; the model reports an out-of-range value for each row."""
    clamped = min(max(operator.index(beam_size), 0), np.iinfo(np.int32).max)
    return np.full(row_count, clamped, np.int32)
