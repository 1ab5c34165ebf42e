// A 32 by 32 product, a quarter to each warp.
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void product(const half* a, const half* b, float* c, int depth) {
    __shared__ __align__(32) half tiles[64][16];
    const int t = threadIdx.x, row = t / 64 * 16, column = t / 32 % 2 * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0.0f);
    for (int k = 0; k < depth; k += 16) {
        *(int4*)&tiles[t / 2][t % 2 * 8] = *(const int4*)&(t < 64 ? a : b)[t / 2 % 32 * depth + k + t % 2 * 8];
        __syncthreads();
        load_matrix_sync(left, tiles[row], 16);
        load_matrix_sync(right, tiles[32 + column], 16);
        mma_sync(sums, left, right, sums);
        __syncthreads();
    }
    store_matrix_sync(c + row * 32 + column, sums, 32, mem_row_major);
}
