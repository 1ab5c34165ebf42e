"""Instructions of every family, each with what the PTX manual says that it gives, in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

u8, i8, u16, u32, i32, u64, i64 = (
    np.uint8,
    np.int8,
    np.uint16,
    np.uint32,
    np.int32,
    np.uint64,
    np.int64,
)
f16, f32, f64 = np.float16, np.float32, np.float64


@dataclass
class Case:
    code: str
    expected: Callable[[Any], Any]
    """From the operands to a row of results for each thread, in the results' own type."""
    tolerance: float = 0
    """As a share of 1 plus the value. Integers, and reals that IEEE 754 rounds, have none."""
    sm_version: int = 80


def signed(bits: Any) -> Any:
    return bits.view(i32).astype(i64)


def each(function: Callable[..., int], *operands: Any, kind: Any = u32) -> Any:
    """For arithmetic with no limit to its width."""
    return np.array(
        [function(*map(int, it)) % (np.iinfo(kind).max + 1) for it in zip(*operands)],
        kind,
    )


def lanes(bits: Any, kind: Any) -> Any:
    return np.ascontiguousarray(bits).view(kind).reshape(len(bits), -1)


def bf16(bits: Any) -> Any:
    return (lanes(bits, u16).astype(u32) << 16).view(f32)


def to_bf16(values: Any) -> Any:
    bits = values.astype(f32).view(u32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(u16)


def e4m3(bits: Any) -> Any:
    byte = lanes(bits, u8).astype(i32)
    exponent, fraction = byte >> 3 & 15, byte & 7
    return (
        (1.0 - 2 * (byte >> 7))
        * (fraction + 8 * (exponent > 0))
        * 2.0 ** (np.maximum(exponent, 1) - 10)
    )


def by_warp(function: Callable[[Any], Any], values: Any) -> Any:
    return np.concatenate(
        [np.broadcast_to(function(it), 32) for it in values.reshape(-1, 32)]
    ).astype(u32)


def mask(bits: Any) -> Any:
    return (bits.astype(u32) << np.arange(32, dtype=u32)).sum(dtype=u32)


def to_all(value: Any) -> Any:
    return np.full(128, value)


def mma(v: Any, letter: str, decode: Callable[[Any], Any], kind: Any) -> Any:
    """An m16n8 product of that letter's registers 0 to 3 and 4 to 5."""
    parts = (
        np.stack([decode(getattr(v, f"{letter}{it}")) for it in range(6)])
        .astype(f64)
        .reshape(6, 4, 8, -1)
    )
    a = np.block([[parts[0], parts[2]], [parts[1], parts[3]]])
    d = a @ np.block([parts[4], parts[5]]).transpose(0, 2, 1)
    return d.reshape(4, 2, 32, 2).transpose(0, 2, 1, 3).reshape(128, 4).astype(kind)


def wgmma(v: Any) -> Any:
    """Core matrices of 8 rows of 16 bytes lie 128 bytes apart along K, and 256 along M."""
    rows = (
        v.shared.view(f16)
        .astype(f64)
        .reshape(16, 2, 8, 8)
        .transpose(0, 2, 1, 3)
        .reshape(128, 16)
    )
    return (
        (rows[:64] @ rows[64:72].T)
        .reshape(4, 2, 32, 2)
        .transpose(0, 2, 1, 3)
        .reshape(128, 4)
        .astype(f32)
    )


def wmma(v: Any) -> Any:
    a, b = v.shared.view(f16).astype(f64).reshape(8, 16, 16)[:2]
    return (a @ b).reshape(128, 2).astype(f32)


def matrices(v: Any) -> Any:
    """Four 8 by 8 matrices for each warp, whose rows are its threads' first 16 bytes."""
    return lanes(v.shared[:, :4], u16).reshape(4, 4, 8, 8)


def fragments(tiles: Any) -> Any:
    return tiles.reshape(4, 4, 32, 2).transpose(0, 2, 1, 3).reshape(128, 8)


def product(shape: str, letter: str) -> str:
    operands = "{o0, o1, o2, o3}, {_0, _1, _2, _3}, {_4, _5}, {o0, o1, o2, o3}"
    return f"mma.sync.aligned.{shape} {operands.replace('_', letter)}"


def eight(letter: str) -> str:
    return "{" + ", ".join(f"{letter}{it}" for it in range(8)) + "}"


_WAIT = "again: mbarrier.{}.shared.b64 p2, [arrivals], w0; @!p2 bra again"
_CLEARED = "setp.eq.u32 p2, thread, 0; @p2 st.global.u32 [first], 0; bar.sync 0"
_COUNTING = "setp.eq.u32 p2, thread, 0; @p2 mbarrier.init.shared.b64 [arrivals], 128"

FAMILIES = {
    "integer": [
        Case(
            "add.sat.s32 o0, r0, r1",
            lambda v: np.clip(signed(v.r0) + signed(v.r1), -(2**31), 2**31 - 1).astype(
                i32
            ),
        ),
        Case("sub.s64 ol, l0, l1", lambda v: v.l0 - v.l1),
        Case("mul.lo.u16 oh, h0, h1", lambda v: lanes(v.r0, u16).prod(1, dtype=u16)),
        Case(
            "mad.hi.s32 o0, r0, r1, r2",
            lambda v: ((signed(v.r0) * signed(v.r1) >> 32) + v.r2).astype(u32),
        ),
        Case(
            "mul.hi.u64 ol, l0, l1",
            lambda v: each(lambda a, b: a * b >> 64, v.l0, v.l1, kind=u64),
        ),
        Case(
            "mad.wide.s32 ol, r0, r1, l0",
            lambda v: signed(v.r0) * signed(v.r1) + v.l0.view(i64),
        ),
        Case(
            "mul24.lo.u32 o0, r0, r1", lambda v: (v.r0 & 0xFFFFFF) * (v.r1 & 0xFFFFFF)
        ),
        Case(
            "div.s32 o0, r0, r1",
            lambda v: np.trunc(signed(v.r0) / signed(v.r1)).astype(i32),
        ),
        Case("rem.s32 o0, r0, r1", lambda v: np.fmod(v.r0.view(i32), v.r1.view(i32))),
        Case("div.u64 ol, l0, l1", lambda v: v.l0 // v.l1),
        Case(
            "abs.s32 t0, r0; neg.s32 t1, r1; min.s32 o0, t0, t1",
            lambda v: np.minimum(abs(v.r0.view(i32)), -v.r1.view(i32)),
        ),
        Case(
            "sad.u32 o0, r0, r1, r2",
            lambda v: each(lambda a, b, c: abs(a - b) + c, v.r0, v.r1, v.r2),
        ),
        Case(
            "dp4a.s32.u32 o0, r0, r1, r2",
            lambda v: (
                (lanes(v.r0, i8).astype(i64) * lanes(v.r1, u8)).sum(1) + v.r2
            ).astype(u32),
        ),
        Case(
            "vabsdiff4.u32.u32.u32 o0, r0, r1, r2",
            lambda v: abs(lanes(v.r0, u8).astype(i32) - lanes(v.r1, u8)).astype(u8),
        ),
    ],
    "carry": [
        Case(
            "add.cc.u32 o0, r0, r2; addc.u32 o1, r1, r3",
            lambda v: each(
                lambda a, b, c, d: a + c + (b + d << 32),
                v.r0,
                v.r1,
                v.r2,
                v.r3,
                kind=u64,
            ),
        ),
        Case(
            "sub.cc.u32 o0, r0, r2; subc.u32 o1, r1, r3",
            lambda v: each(
                lambda a, b, c, d: a - c + (b - d << 32),
                v.r0,
                v.r1,
                v.r2,
                v.r3,
                kind=u64,
            ),
        ),
        Case(
            "mad.lo.cc.u32 o0, r0, r1, r2; madc.hi.u32 o1, r0, r1, 0",
            lambda v: v.r0.astype(u64) * v.r1 + v.r2,
        ),
    ],
    "bits": [
        Case(
            "lop3.b32 o0, r0, r1, r2, 0xE8",
            lambda v: v.r0 & v.r1 | v.r0 & v.r2 | v.r1 & v.r2,
        ),
        Case(
            "xor.b64 w0, l0, l1; not.b64 w0, w0; and.b64 ol, w0, l2",
            lambda v: ~(v.l0 ^ v.l1) & v.l2,
        ),
        Case("shl.b32 o0, r0, n0", lambda v: each(lambda a, n: a << n, v.r0, v.n0)),
        Case(
            "shr.s32 o0, r0, n0",
            lambda v: each(lambda a, n: a >> n, signed(v.r0), v.n0),
        ),
        Case(
            "shf.r.wrap.b32 o0, r0, r1, n0",
            lambda v: each(lambda a, b, n: (b << 32 | a) >> n % 32, v.r0, v.r1, v.n0),
        ),
        Case("popc.b64 o0, l0", lambda v: each(int.bit_count, v.l0)),
        Case("clz.b32 o0, r0", lambda v: 32 - each(int.bit_length, v.r0)),
        Case("bfind.u32 o0, n0", lambda v: each(int.bit_length, v.n0) - 1),
        Case(
            "brev.b32 o0, r0", lambda v: each(lambda a: int(f"{a:032b}"[::-1], 2), v.r0)
        ),
        Case(
            "bfe.u32 o0, r0, n0, n1",
            lambda v: each(lambda a, at, n: (a >> at) % 2**n, v.r0, v.n0, v.n1),
        ),
        Case(
            "bfi.b32 o0, r0, r1, 5, 9",
            lambda v: v.r1 & ~u32(511 << 5) | (v.r0 & 511) << 5,
        ),
        Case(
            "prmt.b32 o0, r0, r1, 0x6170",
            lambda v: np.hstack([lanes(v.r0, u8), lanes(v.r1, u8)])[:, [0, 7, 1, 6]],
        ),
    ],
    "real": [
        Case("add.rn.f32 o0, f0, f1", lambda v: v.f0 + v.f1),
        Case(
            "fma.rn.f32 o0, f0, f1, f2",
            lambda v: (v.f0.astype(f64) * v.f1 + v.f2).astype(f32),
        ),
        Case(
            "mul.rz.f32 o0, f0, f1",
            lambda v: (
                ((v.f0.astype(f64) * v.f1).view(u64) >> 29 << 29).view(f64).astype(f32)
            ),
        ),
        Case("sub.sat.f32 o0, f0, f1", lambda v: np.clip(v.f0 - v.f1, 0, 1)),
        Case("div.rn.f32 o0, f0, f1", lambda v: v.f0 / v.f1),
        Case(
            "abs.f64 w0, d0; sqrt.rn.f64 w0, w0; div.rn.f64 ol, w0, d1",
            lambda v: np.sqrt(abs(v.d0)) / v.d1,
        ),
        Case(
            "mov.b32 t0, 0x7FC00000; max.f32 t0, t0, f0; copysign.f32 o0, f1, t0",
            lambda v: np.copysign(v.f0, v.f1),
        ),
        Case(
            "fma.rn.f16x2 o0, x0, x1, x2",
            lambda v: (
                lanes(v.x0, f16).astype(f64) * lanes(v.x1, f16) + lanes(v.x2, f16)
            ).astype(f16),
        ),
        Case(
            "fma.rn.relu.bf16x2 o0, y0, y1, y2",
            lambda v: to_bf16(np.maximum(bf16(v.y0) * bf16(v.y1) + bf16(v.y2), 0)),
        ),
        Case(
            "mul.rn.bf16x2 o0, y0, y1",
            lambda v: to_bf16(bf16(v.y0) * bf16(v.y1)),
            sm_version=90,
        ),
    ],
    "approximate": [
        Case("ex2.approx.ftz.f32 o0, f0", lambda v: np.exp2(v.f0), 1e-6),
        Case(
            "abs.f32 t0, f0; lg2.approx.f32 o0, t0", lambda v: np.log2(abs(v.f0)), 1e-6
        ),
        Case(
            "sin.approx.f32 o0, f0; cos.approx.f32 o1, f0",
            lambda v: np.stack([np.sin(v.f0), np.cos(v.f0)], 1),
            4e-6,
        ),
        Case(
            "abs.f32 t0, f0; rsqrt.approx.f32 o0, t0", lambda v: abs(v.f0) ** -0.5, 1e-6
        ),
        Case(
            "div.full.f32 t0, f0, f1; rcp.approx.f32 o0, t0",
            lambda v: v.f1 / v.f0,
            1e-6,
        ),
        Case("tanh.approx.f32 o0, f0", lambda v: np.tanh(v.f0), 1e-3),
        Case("ex2.approx.f16x2 o0, x0", lambda v: np.exp2(lanes(v.x0, f16)), 2e-3),
    ],
    "compare": [
        Case(
            "setp.lt.and.s32 p2, r0, r1, p; selp.b32 o0, r2, r3, p2",
            lambda v: np.where((signed(v.r0) < signed(v.r1)) & (v.n7 < 20), v.r2, v.r3),
        ),
        Case("set.geu.u32.f32 o0, f0, f1", lambda v: -(v.f0 >= v.f1).astype(i32)),
        Case(
            "set.gt.f16x2.f16x2 o0, x0, x1",
            lambda v: (lanes(v.x0, f16) > lanes(v.x1, f16)).astype(f16),
        ),
        Case("slct.b32.f32 o0, r0, r1, f0", lambda v: np.where(v.f0 >= 0, v.r0, v.r1)),
        Case(
            "testp.finite.f32 p2, r0; selp.b32 o0, 1, 0, p2",
            lambda v: np.isfinite(v.r0.view(f32)).astype(u32),
        ),
    ],
    "convert": [
        Case("cvt.s32.s8 o0, r0", lambda v: v.r0.astype(i8).astype(i32)),
        Case(
            "cvt.sat.u16.s32 oh, r0",
            lambda v: np.clip(signed(v.r0), 0, 65535).astype(u16),
        ),
        Case("cvt.rn.f32.u64 o0, l0", lambda v: v.l0.astype(f32)),
        Case(
            "mul.rn.f32 t0, f0, 0f4F000000; cvt.rzi.s32.f32 o0, t0",
            lambda v: np.clip(v.f0.astype(f64) * 2**31, -(2**31), 2**31 - 1).astype(
                i32
            ),
        ),
        Case("cvt.rmi.f64.f64 ol, d0", lambda v: np.floor(v.d0)),
        Case(
            "cvt.rn.f16x2.f32 o0, f1, f0",
            lambda v: np.stack([v.f0, v.f1], 1).astype(f16),
        ),
        Case("cvt.rn.bf16.f32 oh, f0", lambda v: to_bf16(v.f0)),
        Case(
            "cvt.rna.tf32.f32 t0, f0; shr.u32 o0, t0, 13",
            lambda v: v.f0.view(u32) + 4096 >> 13,
        ),
        Case(
            "cvt.u16.u32 h0, q0; cvt.rn.f16x2.e4m3x2 o0, h0",
            lambda v: e4m3(v.q0)[:, :2].astype(f16),
            sm_version=90,
        ),
        Case(
            "cvt.rn.satfinite.e5m2x2.f16x2 oh, x0",
            lambda v: (
                lanes(v.x0, u16) + 127 + (lanes(v.x0, u16) >> 8 & 1) >> 8
            ).astype(u8),
            sm_version=90,
        ),
    ],
    "memory": [
        Case(
            "ld.global.nc.s8 o0, [from+1]", lambda v: lanes(v.l0, i8)[:, 1].astype(i32)
        ),
        Case(
            "xor.b32 t0, own, 96; cvt.u64.u32 w0, t0; cvta.shared.u64 w0, w0; ld.v2.b32 {o0, o1}, [w0+8]",
            lambda v: v.shared[np.arange(128) ^ 3, 2:4],
        ),
        Case(
            "and.b32 t0, r0, 12; mov.u32 t1, primes; add.u32 t0, t0, t1; ld.const.u32 o0, [t0]",
            lambda v: u32([2, 3, 5, 7])[v.r0 >> 2 & 3],
        ),
        Case(
            "st.local.b32 [stack], r1; st.local.b32 [stack+4], r2; and.b32 t0, r0, 4; mov.u32 t1, stack; add.u32 t0, t0, t1; ld.local.b32 o0, [t0]",
            lambda v: np.where(v.r0 & 4, v.r2, v.r1),
        ),
    ],
    "control": [
        Case(
            "more: add.u32 o0, o0, r0; sub.u32 n0, n0, 1; setp.ge.s32 p2, n0, 0; @p2 bra more",
            lambda v: v.r0 * (v.n0 + 1),
        ),
        Case(
            "{ .param .b32 a; .param .b32 b; st.param.b32 [a], r0; call (b), plus_one, (a); ld.param.b32 o0, [b]; } mov.b32 t0, 0",
            lambda v: v.r0 + 1,
        ),
        Case(
            "and.b32 t0, r0, 1; ways: .branchtargets even, odd; brx.idx t0, ways; odd: mov.b32 o0, r1; even: add.u32 o0, o0, 1",
            lambda v: (v.r0 & 1) * v.r1 + 1,
        ),
    ],
    "warp": [
        Case(
            "shfl.sync.bfly.b32 o0, r0, 5, 31, -1", lambda v: v.r0[np.arange(128) ^ 5]
        ),
        Case(
            "shfl.sync.up.b32 o0, r0, 3, 0x1800, -1",
            lambda v: np.where(v.lane % 8 < 3, v.r0, np.roll(v.r0, 3)),
        ),
        Case(
            "shfl.sync.down.b32 o0|p2, r0, 7, 31, -1; selp.b32 o0, o0, 0, p2",
            lambda v: np.roll(v.r0, -7) * (v.lane < 25),
        ),
        Case(
            "shfl.sync.idx.b32 o0, r0, n0, 31, -1",
            lambda v: v.r0[np.arange(128) - v.lane + v.n0 % 32],
        ),
        Case("vote.sync.ballot.b32 o0, !p, -1", lambda v: by_warp(mask, v.n7 >= 20)),
        Case(
            "match.any.sync.b32 o0, n0, -1",
            lambda v: by_warp(lambda n: [mask(n == it) for it in n], v.n0),
        ),
        Case("redux.sync.max.u32 o0, n0, -1", lambda v: by_warp(np.max, v.n0)),
        Case(
            "elect.sync _|p2, -1; selp.b32 t0, 1, 0, p2; redux.sync.add.u32 o0, t0, -1",
            lambda v: to_all(u32(1)),
            sm_version=90,
        ),
    ],
    "atomic": [
        Case(
            "atom.shared.xor.b32 t0, [s], r0; bar.sync 0; ld.shared.b32 o0, [s]",
            lambda v: to_all(np.bitwise_xor.reduce(v.r0) ^ v.x0[0]),
        ),
        Case(
            "atom.shared.cas.b32 o1, [own], x0, r0; atom.shared.exch.b32 o0, [own], 0",
            lambda v: np.stack([v.r0, v.x0], 1),
        ),
        Case(
            f"{_CLEARED}; atom.global.inc.u32 t0, [first], 99; bar.sync 0; ld.volatile.global.u32 o0, [first]",
            lambda v: to_all(u32(28)),
        ),
        Case(
            f"{_CLEARED}; red.global.add.f32 [first], f0; fence.sc.gpu; bar.sync 0; ld.acquire.gpu.global.b32 o0, [first]",
            lambda v: to_all(v.f0.sum()),
            1e-4,
        ),
        Case(
            "atom.shared.add.noftz.f16x2 t0, [own], x1; ld.shared.b32 o0, [own]",
            lambda v: lanes(v.x0, f16) + lanes(v.x1, f16),
        ),
    ],
    "barrier": [
        Case("bar.red.popc.u32 o0, 1, p", lambda v: to_all((v.n7 < 20).sum(dtype=u32))),
        Case(
            f"{_COUNTING}; bar.sync 0; st.shared.b32 [own], r0; mbarrier.arrive.shared.b64 w0, [arrivals]; {_WAIT.format('test_wait')}; ld.shared.b32 o0, [s+4064]",
            lambda v: to_all(v.r0[127]),
        ),
    ],
    "copy": [
        Case(
            "cp.async.cg.shared.global [own], [from], 16, 8; cp.async.commit_group; cp.async.wait_group 0; ld.shared.v4.b32 {o0, o1, o2, o3}, [own]",
            lambda v: np.stack([v.l0, 0 * v.l0], 1),
        ),
        Case(
            f"{_COUNTING}; fence.proxy.async; bar.sync 0; mbarrier.arrive.expect_tx.shared.b64 w0, [arrivals], 16; "
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [own], [from], 16, [arrivals]; "
            f"{_WAIT.format('try_wait')}; ld.shared.v4.b32 {{o0, o1, o2, o3}}, [own]",
            lambda v: np.stack([v.l0, v.l1], 1),
            sm_version=90,
        ),
    ],
    "matrix memory": [
        Case(
            "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {o0, o1, o2, o3}, [own]",
            lambda v: fragments(matrices(v)),
        ),
        Case(
            "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {o0, o1, o2, o3}, [own]",
            lambda v: fragments(matrices(v).swapaxes(2, 3)),
        ),
        Case(
            "movmatrix.sync.aligned.m8n8.trans.b16 o0, r0",
            lambda v: v.r0.view(u16).reshape(4, 8, 8).swapaxes(1, 2).reshape(128, 2),
        ),
        Case(
            "stmatrix.sync.aligned.m8n8.x4.shared.b16 [own], {r0, r1, r2, r3}; bar.sync 0; ld.shared.v4.b32 {o0, o1, o2, o3}, [own]",
            lambda v: (
                np.stack([v.r0, v.r1, v.r2, v.r3])
                .reshape(4, 4, 32)
                .swapaxes(0, 1)
                .reshape(128, 4)
            ),
            sm_version=90,
        ),
    ],
    "tensor core": [
        Case(
            product("m16n8k16.row.col.f32.f16.f16.f32", "x"),
            lambda v: mma(v, "x", lambda it: lanes(it, f16), f32),
            1e-5,
        ),
        Case(
            product("m16n8k16.row.col.f32.bf16.bf16.f32", "y"),
            lambda v: mma(v, "y", bf16, f32),
            1e-5,
        ),
        Case(
            product("m16n8k8.row.col.f32.tf32.tf32.f32", "f"),
            lambda v: mma(v, "f", lambda it: (it.view(u32) >> 13 << 13).view(f32), f32),
            1e-5,
        ),
        Case(
            product("m16n8k32.row.col.s32.s8.s8.s32", "r"),
            lambda v: mma(v, "r", lambda it: lanes(it, i8), i32),
        ),
        Case(
            product("m16n8k32.row.col.f32.e4m3.e4m3.f32", "q"),
            lambda v: mma(v, "q", e4m3, f32),
            4e-3,
            sm_version=90,
        ),
        Case(
            f"wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {eight('t')}, [s], 16; "
            f"wmma.load.b.sync.aligned.row.m16n16k16.shared.f16 {eight('u')}, [s+512], 16; "
            f"wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {eight('f')}, {eight('t')}, {eight('u')}, {eight('o')}; "
            f"setp.lt.u32 p2, thread, 32; @p2 wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [s+1024], {eight('f')}, 16; "
            "bar.sync 0; mad.lo.u32 t0, thread, 8, base; ld.shared.v2.b32 {o0, o1}, [t0+1024]",
            wmma,
            1e-5,
        ),
        Case(
            "shr.u32 t0, base, 4; and.b32 t0, t0, 0x3FFF; cvt.u64.u32 w0, t0; or.b64 w0, w0, 0x1000080000; add.u64 w1, w0, 128; "
            "fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned; "
            "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {o0, o1, o2, o3}, w0, w1, 1, 1, 1, 0, 0; "
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0",
            wgmma,
            1e-5,
            sm_version=90,
        ),
    ],
}
