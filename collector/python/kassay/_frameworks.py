"""What differs between NumPy and PyTorch. Neither is imported until a callable needs it."""

import importlib
from typing import Any, Protocol

from kassay._native import Error, Lent


class Framework(Protocol):
    tensor_type: type

    def view(self, lent: Lent) -> object:
        """A tensor over one of the collector's buffers."""

    def export(self, tensor: Any) -> tuple[object, object]:
        """DLPack capsules of the tensor, and of the same in row-major order."""

    def settings(self) -> list[str]:
        """What changes its arithmetic."""


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Error(f"these callables need {name}, which does not import ({error}): install it") from error


class NumPy:
    def __init__(self) -> None:
        self._numpy = _library("numpy")
        self.tensor_type: type = self._numpy.ndarray

    def view(self, lent: Lent) -> object:
        if lent.dtype in ("bf16", "e4m3", "e5m2"):
            raise Error(f'NumPy has no {lent.dtype}: use another type, or framework="torch".')
        return self._numpy.from_dlpack(lent)

    def export(self, tensor: Any) -> tuple[object, object]:
        dense = tensor if tensor.flags.c_contiguous else tensor.copy(order="C")
        return tensor.__dlpack__(max_version=(1, 0)), dense.__dlpack__(max_version=(1, 0))

    def as_array(self, value: object) -> object:
        """A reduction of a whole array gives a scalar, which stands for an output of no dimensions."""
        is_scalar = type(value) in self._numpy.sctypeDict.values()
        return self._numpy.asarray(value) if is_scalar else value

    def settings(self) -> list[str]:
        return []


class Torch:
    def __init__(self) -> None:
        self._torch = _library("torch")
        self.tensor_type: type = self._torch.Tensor
        # These are native, wait for no stream, and cannot be overridden on a tensor.
        self._to_dlpack = self._torch.utils.dlpack.to_dlpack
        self._contiguous = self._torch.Tensor.contiguous

    def gpu(self) -> str | None:
        """The backend of the GPU that PyTorch sees."""
        if not self._torch.cuda.is_available():
            return None
        return "hip" if self._torch.version.hip else "cuda"

    def queue(self) -> tuple[int, int]:
        """The current device, and its current stream."""
        device = self._torch.cuda.current_device()
        return device, self._torch.cuda.current_stream(device).cuda_stream

    def view(self, lent: Lent) -> object:
        return self._torch.from_dlpack(lent)

    def export(self, tensor: Any) -> tuple[object, object]:
        return self._to_dlpack(tensor), self._to_dlpack(self._contiguous(tensor))

    def settings(self) -> list[str]:
        backends = self._torch.backends
        # Once the newer switch has been set, PyTorch refuses to read the older.
        precision = getattr(backends.cuda.matmul, "fp32_precision", None)
        allows = backends.cuda.matmul.allow_tf32 if precision is None else precision == "tf32"
        return [f"torch.backends.cuda.matmul.allow_tf32={allows}"]
