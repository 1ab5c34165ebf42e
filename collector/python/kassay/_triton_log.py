"""Writes down one call's Triton launches, so that a verifier can make them again.

Only memory whose contents are known can be part of that: the collector's buffers, and what `torch.empty`, `torch.zeros` or
`clone` made during the call. A tensor's version counter tells when PyTorch has written to it since.
"""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest import mock

from kassay._native import LOG_LIMITS
from kassay._triton_launch import Arguments
from kassay._triton_ptx import Ptx

_SPACING, _MOST_STEPS, _MOST_BUFFERS = LOG_LIMITS
_FACTORIES = ("empty", "empty_like", "empty_strided", "zeros", "zeros_like")
_METHODS = ("new_empty", "new_empty_strided", "new_zeros")
_READS = ("item", "tolist", "numpy", "__bool__", "__int__", "__float__", "__index__")


class _Unseen(Exception):
    """Its text is a clause that says why the launches cannot be made again."""


@dataclass
class _Memory:
    tensor: Any
    """Keeping it keeps its address from being used again."""
    version: int
    address: int | None
    """In the log. It gets one when a kernel first needs it."""
    is_cleared: bool = False
    """The log has yet to say that it holds zeros."""
    aliases: list[Any] = field(default_factory=list)
    """What `.data` gave, each with a version counter of its own that starts at 0."""

    def is_changed(self) -> bool:
        versions = [it._version for it in self.aliases]
        return self.tensor._version != self.version or any(versions)


class LaunchLog:
    def __init__(self, given: Sequence[Any], addresses: Sequence[int]) -> None:
        """`addresses` has one for each of the collector's tensors, and then the first that is free."""
        self._memories = {
            _start(tensor): _Memory(tensor, tensor._version, address)
            for tensor, address in zip(given, addresses)
        }
        self._free = addresses[-1]
        self._allocations: list[dict[str, object]] = []
        self._steps: list[dict[str, object]] = []
        self._unseen: str | None = None
        self._has_read = self._is_launching = False
        self._read: dict[int, Ptx] = {}
        self.modules: list[Ptx] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        """PyTorch and Triton are as they were when this ends."""
        torch: Any = sys.modules["torch"]
        compiled = importlib.import_module("triton.compiler.compiler").CompiledKernel
        hooks: list[tuple[Any, str, Callable[[Any], object]]]
        # A module that has imported a factory by name holds it too.
        hooks = [
            (module, name, partial(self._making, name))
            for module in list(sys.modules.values())
            for name in _FACTORIES
            if getattr(module, "__dict__", {}).get(name) is getattr(torch, name)
        ]
        hooks += [
            (torch.Tensor, name, partial(self._making, name)) for name in _METHODS
        ]
        hooks += [(torch.Tensor, name, self._reading) for name in _READS]
        hooks += [
            (torch.Tensor, "zero_", self._clearing),
            (torch.Tensor, "clone", self._cloning),
        ]
        with ExitStack() as stack:
            for owner, name, hook in hooks:
                hooked = hook(getattr(owner, name))
                stack.enter_context(mock.patch.object(owner, name, hooked))
            data = self._aliasing(torch.Tensor.data)
            stack.enter_context(mock.patch.object(torch.Tensor, "data", data))
            launcher = property(self._launching(compiled.run.fget))
            stack.enter_context(mock.patch.object(compiled, "run", launcher))
            yield

    def result(self, outputs: Sequence[Any]) -> dict[str, object]:
        """As `launches.json` has it. The call's memory is let go."""
        try:
            placements = [self._placement(it) for it in outputs]
        finally:
            self._memories.clear()
        if self._unseen or not self.modules:
            return {"unseen": self._unseen or "it launches no Triton kernel"}
        steps = {"allocations": self._allocations, "steps": self._steps}
        return {"seen": steps | {"outputs": placements}}

    def _making(self, name: str, make: Any) -> Callable[..., object]:
        def made(*args: object, **kwargs: object) -> object:
            with _with_version_counters():
                tensor = make(*args, **kwargs)
            if _is_plain(tensor) and "out" not in kwargs:
                memory = _Memory(tensor, tensor._version, None, "zeros" in name)
                self._memories[_start(tensor)] = memory
            return tensor

        return made

    def _clearing(self, clear: Any) -> Callable[..., object]:
        def cleared(tensor: Any) -> object:
            result = clear(tensor)
            memory = self._memories.get(_start(tensor)) if _is_plain(tensor) else None
            size = tensor.numel() * tensor.element_size()
            if memory and tensor.is_contiguous() and size == _size(tensor):
                memory.version, memory.is_cleared = memory.tensor._version, True
                memory.aliases = [it for it in memory.aliases if not it._version]
            return result

        return cleared

    def _cloning(self, clone: Any) -> Callable[..., object]:
        def cloned(tensor: Any, *args: object, **kwargs: object) -> object:
            with _with_version_counters():
                copy = clone(tensor, *args, **kwargs)
            if (
                _is_plain(tensor)
                and _is_plain(copy)
                and copy.stride() == tensor.stride()
            ):
                with suppress(_Unseen):
                    source, size = self._address("what is cloned", tensor), _size(copy)
                    address = self._allocate("a clone", size, copy.element_size())
                    self._steps.append(
                        {"copy": {"to": address, "from": source, "bytes": size}}
                    )
                    self._memories[_start(copy)] = _Memory(copy, copy._version, address)
            return copy

        return cloned

    def _reading(self, read: Any) -> Callable[..., object]:
        def was_read(tensor: Any, *args: object, **kwargs: object) -> object:
            # What the launcher itself reads decides no argument.
            if not self._is_launching:
                self._has_read = True
                # No counter tells of a write through an array.
                if read.__name__ == "numpy" and _is_plain(tensor):
                    self._memories.pop(_start(tensor), None)
            return read(tensor, *args, **kwargs)

        return was_read

    def _aliasing(self, data: Any) -> property:
        def alias_of(tensor: Any) -> object:
            alias = data.__get__(tensor)
            if _is_plain(alias) and _start(alias) in self._memories:
                self._memories[_start(alias)].aliases.append(alias)
            return alias

        return property(alias_of, data.__set__)

    def _launching(self, launcher_of: Any) -> Callable[[Any], object]:
        def launcher(kernel: Any) -> object:
            def launch(x: int, y: int, z: int, *rest: Any) -> object:
                """A stream, and five handles and hooks, come before the kernel's own arguments."""
                if x * y * z and not self._unseen:
                    self._try_to_log(kernel, [x, y, z], rest[6:])
                with mock.patch.object(self, "_is_launching", True):
                    return launcher_of(kernel)(x, y, z, *rest)

            launcher_of(kernel)
            return launch

        return launcher

    def _try_to_log(self, kernel: Any, grid: list[int], values: Sequence[Any]) -> None:
        try:
            self._log(kernel, grid, values)
        except _Unseen as unseen:
            self._unseen = str(unseen)
        # Triton's insides differ by release, and the arm is not to blame for that.
        except Exception as error:  # noqa: BLE001
            self._unseen = f"its launches cannot be read ({type(error).__name__})"

    def _log(self, kernel: Any, grid: list[int], values: Sequence[Any]) -> None:
        metadata = kernel.metadata
        if self._has_read:
            raise _Unseen(
                "its Python reads a tensor's values, so its launches may depend on the inputs"
            )
        if metadata.num_ctas > 1:
            raise _Unseen("the PTX machine lacks clusters")
        if len(self._steps) >= _MOST_STEPS:
            raise _Unseen(f"it makes over {_MOST_STEPS} launches")
        if id(kernel) not in self._read:
            self._read[id(kernel)] = Ptx.of(kernel)
            self.modules.append(self._read[id(kernel)])
        ptx, arguments = self._read[id(kernel)], Arguments(address_of=self._address)
        arguments.add_all(kernel.src, metadata, values)
        if arguments.bare_addresses():
            raise _Unseen(f"{metadata.name} is given an address as a number")
        if size := metadata.global_scratch_size * grid[0] * grid[1] * grid[2]:
            arguments.values.append(self._allocate("Triton's scratch memory", size, 0))
        launch = {
            "ptx": ptx.file,
            "symbol": metadata.name,
            "grid": grid,
            "block": [32 * metadata.num_warps, 1, 1],
            "shared_bytes": metadata.shared,
            "cooperative": bool(metadata.launch_cooperative_grid),
            "arguments": [it.hex() for it in arguments.to_bytes(ptx.parameter_sizes)],
        }
        self._steps.append({"launch": launch})

    def _address(self, name: str, tensor: Any) -> int:
        if not _size(tensor):
            return 0
        memory = self._memories.get(_start(tensor))
        if memory is None or memory.is_changed():
            raise _Unseen(
                f"what a kernel gets as {name} may be the work of PyTorch's own kernels, or of an earlier call"
            )
        if memory.address is None:
            memory.address = self._allocate(name, _size(tensor), tensor.element_size())
        if memory.is_cleared:
            self._steps.append(
                {"set": {"to": memory.address, "bytes": _size(tensor), "value": 0}}
            )
            memory.is_cleared = False
        return memory.address + int(tensor.data_ptr()) - _start(tensor)

    def _allocate(self, name: str, size: int, element_bytes: int) -> int:
        if len(self._allocations) >= _MOST_BUFFERS:
            raise _Unseen(f"it has over {_MOST_BUFFERS} buffers")
        self._allocations.append(
            {"name": name, "bytes": size, "element_bytes": element_bytes}
        )
        return self._free + (len(self._allocations) - 1) * _SPACING

    def _placement(self, output: Any) -> dict[str, object] | None:
        memory = self._memories.get(_start(output)) if _is_plain(output) else None
        if memory is None or memory.address is None:
            return None
        try:
            return {
                "address": self._address("", output),
                "strides": list(output.stride()),
            }
        except _Unseen:
            return None


@contextmanager
def _with_version_counters() -> Iterator[None]:
    """A tensor that is made outside inference mode counts its changes even inside it."""
    torch = sys.modules["torch"]
    has_gradients = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(has_gradients):
        yield


def _is_plain(tensor: Any) -> bool:
    """One from inference mode has no version counter."""
    torch = sys.modules["torch"]
    return (
        isinstance(tensor, torch.Tensor)
        and tensor.layout == torch.strided
        and not tensor.is_inference()
        and type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and _size(tensor) > 0
    )


def _start(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _size(tensor: Any) -> int:
    return int(tensor.untyped_storage().nbytes())
