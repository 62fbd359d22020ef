"""Decides whether work goes to the GPU, and opens the card when it first does."""

from qassay_engine.gpu.card import Card
from qassay_engine.gpu.trial import run_trial
from qassay_engine.gpu.workspace import GpuWorkspace

# A narrower state is mostly padding on the card, and the CPU keeps it in its cache.
_LEAST_INDEX_BITS = 10
_USABLE_SHARE = 0.9


class Gpu:
    """Lets one analysis use the GPU: put it in `Resources`. Making one does not touch CUDA.

    Args:
        least_seconds: Work stays on the CPU if it is narrow, or predicted to take one core less
            than this. With None, every statevector goes to the GPU.

    Attributes:
        card: The card, once it has been opened and has passed a trial against the CPU.
        asked: Whether anything has tried to open the card, even if that failed.
    """

    def __init__(self, least_seconds: float | None = None) -> None:
        self.card: Card | None = None
        self.asked = False
        self._least_seconds = least_seconds
        self._workspace: GpuWorkspace | None = None

    def takes(self, index_bits: int, seconds: float) -> bool:
        """Returns whether work is worth the card. That never depends on the machine's load.

        Args:
            index_bits: The qubits of its widest statevector, or twice those of a noisy state.
            seconds: Its predicted time on one core.
        """
        return self._least_seconds is None or (
            index_bits >= _LEAST_INDEX_BITS and seconds >= self._least_seconds
        )

    def open(self) -> Card:
        """Returns the card. The process must not fork afterwards.

        Raises:
            QassayError: `backend_unavailable`, saying what is missing; or `out_of_memory`.
        """
        self.asked = True
        if self.card is None:
            card = Card()
            run_trial(GpuWorkspace(card))
            self.card = card
        return self.card

    def free_bytes(self) -> int:
        """Returns the card's memory that a job may plan for. It raises as `open` does."""
        return int(_USABLE_SHARE * self.open().free_bytes())

    def workspace(self) -> GpuWorkspace:
        """Returns the analysis's share of the card. It raises as `open` does."""
        self._workspace = self._workspace or GpuWorkspace(self.open())
        return self._workspace
