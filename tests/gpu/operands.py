"""The kernel that goes round a few instructions: it loads their operands, and stores their results."""

from types import SimpleNamespace
from typing import Any

import numpy as np

THREADS = 128
RESULT_WORDS = 8
_WIDE = [f"{kind}{number}" for kind in "ld" for number in range(3)]
_NARROW = [f"{kind}{number}" for kind in "rnfxyq" for number in range(8)]


def make() -> SimpleNamespace:
    """Each thread's registers. By letter: 32 and 64 bits, integers below 40, f32, f64, f16x2, bf16x2 and e4m3x4."""
    random = np.random.default_rng(1)

    def bits(kind: Any) -> Any:
        limits = np.iinfo(kind)
        values = random.integers(0, limits.max, THREADS, kind, endpoint=True)
        edges = np.array([1, 2, limits.max, limits.max // 2, limits.max // 2 + 2], kind)
        return np.where(
            random.random(THREADS) < 0.3, random.choice(edges, THREADS), values
        )

    def reals(kind: Any, each: int = 1) -> Any:
        return random.normal(size=THREADS * each).astype(kind)

    makers = {
        "r": lambda: bits(np.uint32),
        "l": lambda: bits(np.uint64),
        "n": lambda: random.integers(0, 40, THREADS, np.uint32),
        "f": lambda: reals(np.float32),
        "d": lambda: reals(np.float64),
        "x": lambda: reals(np.float16, 2).view(np.uint32),
        "y": lambda: (
            (reals(np.float32, 2).view(np.uint32) >> 16)
            .astype(np.uint16)
            .view(np.uint32)
        ),
        "q": lambda: random.integers(0, 1 << 32, THREADS, np.uint32) & 0xBFBFBFBF,
    }
    values = SimpleNamespace(**{name: makers[name[0]]() for name in _WIDE + _NARROW})
    values.lane = np.arange(THREADS, dtype=np.uint32) % 32
    values.shared = np.stack([getattr(values, f"x{it}") for it in range(8)], 1)
    return values


def to_bytes(values: SimpleNamespace) -> bytes:
    columns = [
        getattr(values, name).view(np.uint8).reshape(THREADS, -1)
        for name in _WIDE + _NARROW
    ]
    return bytes(np.hstack(columns).tobytes())


def kernel(code: str, target: str) -> str:
    """`code` leaves its results in o0 to o7, or in ol or oh. `s` starts with each thread's x0 to x7, at `own`."""
    wide = [f"ld.global.b64 {it}, [from+{8 * at}];" for at, it in enumerate(_WIDE)]
    narrow = [
        f"ld.global.b32 {it}, [from+{8 * len(_WIDE) + 4 * at}];"
        for at, it in enumerate(_NARROW)
    ]
    zeros = [f"mov.b32 o{it}, 0;" for it in range(RESULT_WORDS)]
    result = (
        "mov.b64 {o0, o1}, ol;"
        if " ol" in code
        else "cvt.u32.u16 o0, oh;"
        if " oh" in code
        else ""
    )
    return f"""// One instruction family.
.version 8.4
.target {target}
.address_size 64
.const .align 4 .b32 primes[4] = {{2, 3, 5, 7}};
.func (.param .b32 sum) plus_one(.param .b32 term) {{
.reg .b32 it; ld.param.b32 it, [term]; add.s32 it, it, 1; st.param.b32 [sum], it; ret;
}}
.visible .entry run(.param .u64 operands, .param .u64 results) {{
.reg .b32 r<8>, n<8>, f<8>, x<8>, y<8>, q<8>, o<8>, t<8>, u<8>, thread, lane, base, own;
.reg .b64 l<3>, d<3>, w<4>, ol, from, to, first;
.reg .b16 h<2>, oh;
.reg .pred p, p2;
.shared .align 128 .b8 s[4096];
.shared .align 8 .b64 arrivals;
.local .align 4 .b32 stack[4];
mov.u32 thread, %tid.x; mov.u32 lane, %laneid;
ld.param.u64 from, [operands]; mad.wide.u32 from, thread, {8 * len(_WIDE) + 4 * len(_NARROW)}, from;
ld.param.u64 first, [results]; mad.wide.u32 to, thread, {4 * RESULT_WORDS}, first;
{" ".join(wide + narrow + zeros)}
mov.b32 {{h0, h1}}, r0; setp.lt.u32 p, n7, 20;
mov.u32 base, s; mad.lo.u32 own, thread, 32, base;
st.shared.v4.b32 [own], {{x0, x1, x2, x3}}; st.shared.v4.b32 [own+16], {{x4, x5, x6, x7}};
bar.sync 0;
{code};
{result}
bar.sync 0;
st.global.v4.b32 [to], {{o0, o1, o2, o3}}; st.global.v4.b32 [to+16], {{o4, o5, o6, o7}};
}}
"""
