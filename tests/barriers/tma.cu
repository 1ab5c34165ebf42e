// A 64 by 8 product by wgmma, whose tiles arrive by TMA with a swizzle of 128 bytes.
#include <cuda.h>
#include <cuda_fp16.h>

__device__ unsigned shared(const void* at) { return __cvta_generic_to_shared(at); }
__device__ uint64_t descriptor(const half* at) { return (shared(at) & 0x3FFFF) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62; }

__device__ void wait_for(unsigned barrier, int phase) {
    asm volatile("{ .reg .pred is_done; again: mbarrier.try_wait.parity.shared.b64 is_done, [%0], %1; @!is_done bra again; }"
                 ::"r"(barrier), "r"(phase) : "memory");
}

__device__ void fetch(half* tile, const CUtensorMap& map, int k, unsigned barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(shared(tile)), "l"(&map), "r"(k), "r"(0), "r"(barrier) : "memory");
}

__global__ void product(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* c, int depth) {
    __shared__ __align__(1024) half left[64 * 64], right[8 * 64];
    __shared__ uint64_t arrivals;
    const unsigned t = threadIdx.x, barrier = shared(&arrivals);
    if (t == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    __syncthreads();
    float sums[4] = {};
    for (int k = 0; k < depth; k += 64) {
        if (t == 0) {
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(72 * 128) : "memory");
            fetch(left, a, k, barrier);
            fetch(right, b, k, barrier);
        }
        wait_for(barrier, k / 64 % 2);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        for (int step = 0; step < 64; step += 16) {
            asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                         : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                         : "l"(descriptor(left + step)), "l"(descriptor(right + step)));
        }
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])::"memory");
        __syncthreads();  // Harmless: the wait above is for the whole warpgroup.
    }
    for (int i = 0; i < 4; ++i) c[(t / 32 * 16 + t % 32 / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = sums[i];
}

CUtensorMap map_of(half* matrix, unsigned rows, unsigned depth) {
    const cuuint64_t sides[] = {depth, rows}, strides[] = {depth * sizeof(half)};
    const cuuint32_t box[] = {64, rows}, steps[] = {1, 1};
    CUtensorMap map;
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, sides, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                           CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

void multiply(half* a, half* b, float* c, int depth) { product<<<1, 128>>>(map_of(a, 64, depth), map_of(b, 8, depth), c, depth); }
