"""Usage: triton_kernels.py product|attention. Prints the best time of five runs that follow a first one.

The kernel runs on the PTX machine, or on Triton's interpreter with TRITON_INTERPRET=1.
"""

import os
import sys
import timeit
from contextlib import nullcontext
from typing import Any

import kassay
import torch
import triton
import triton.language as tl
from triton_attention import attention_kernel


def product_kernel(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, SIDE: tl.constexpr
) -> None:
    rows = (tl.program_id(0) * 128 + tl.arange(0, 128))[:, None]
    columns, along = tl.program_id(1) * 128 + tl.arange(0, 128), tl.arange(0, 32)
    sums = tl.zeros((128, 128), tl.float32)
    for k in range(0, SIDE, 32):
        sums = tl.dot(
            tl.load(a + rows * SIDE + k + along),
            tl.load(b + (k + along[:, None]) * SIDE + columns),
            sums,
        )
    tl.store(c + rows * SIDE + columns, sums.to(tl.float16))


def main() -> None:
    a, b, c, out = torch.randn(4, 1024, 1024).half()
    product, attention = triton.jit(product_kernel), triton.jit(attention_kernel)
    launch: Any = {
        "product": lambda: product[8, 8](a, b, out, 1024),
        "attention": lambda: attention[8, 4](a, b, c, out, 1024, 0.125, 64, 128, 64),
    }[sys.argv[1]]
    with nullcontext() if os.environ["TRITON_INTERPRET"] == "1" else kassay.emulate():
        launch()
        print(min(timeit.repeat(launch, number=1, repeat=5)))


if __name__ == "__main__":
    main()
