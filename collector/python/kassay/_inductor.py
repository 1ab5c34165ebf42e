"""What `torch.compile` keeps of a Triton kernel that it made. It launches those by a way of its own."""

import sys
from pathlib import Path
from typing import Any

MODULE = "torch._inductor.runtime.triton_heuristics"


def settings(tuner: Any) -> dict[str, object]:
    """It keeps only the launcher that won."""
    launcher = tuner.launchers[0]
    config = launcher.config
    return {
        **config.kwargs,
        "num_warps": config.num_warps,
        "num_stages": config.num_stages,
        "shared": launcher.shared,
    }


def code(tuner: Any) -> dict[str, bytes]:
    """By form. Once it is loaded, only the cache on disk has it."""
    folder = Path(
        sys.modules[MODULE].triton_cache_dir(tuner.device_props.index),
        tuner.launchers[0].cache_hash,
    )
    return {
        form: file.read_bytes()
        for form in ("cubin", "hsaco")
        for file in folder.glob(f"*.{form}")
    }


def folders() -> set[str]:
    """Where it writes its kernels' source. The default has the user's name in it."""
    cache = sys.modules.get("torch._inductor.runtime.cache_dir_utils")
    return {cache.cache_dir()} if cache else set()
