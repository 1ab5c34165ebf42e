// A 16 by 16 product by mma.sync, whose next tiles arrive by cp.async meanwhile.
#include <cuda_fp16.h>

__device__ unsigned shared(const void* at) { return __cvta_generic_to_shared(at); }

__global__ void product(const half* a, const half* b, float* c, int depth) {
    __shared__ __align__(16) half tiles[2][32][16];
    const int t = threadIdx.x, lane = t % 32, column = t / 32 * 8;
    const auto fetch = [&](int k) {
        const half* from = &(t < 32 ? a : b)[lane / 2 * depth + k + t % 2 * 8];
        if (k < depth) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared(&tiles[k / 16 % 2][t / 2][t % 2 * 8])), "l"(from));
        asm volatile("cp.async.commit_group;");
    };
    float sums[4] = {};
    fetch(0);
    for (int k = 0; k < depth; k += 16) {
        fetch(k + 16);
        asm volatile("cp.async.wait_group 1;" ::: "memory");
        __syncthreads();
        const auto tile = tiles[k / 16 % 2];
        unsigned left[4], right[2];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(left[0]), "=r"(left[1]), "=r"(left[2]), "=r"(left[3])
                     : "r"(shared(&tile[lane % 16][lane / 16 * 8])));
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(right[0]), "=r"(right[1])
                     : "r"(shared(&tile[16 + column + lane % 8][lane / 8 % 2 * 8])));
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i) c[(lane / 4 + i / 2 * 8) * 16 + column + lane % 4 * 2 + i % 2] = sums[i];
}
