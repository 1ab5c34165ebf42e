// The block that ends last adds up what all have left.
__global__ void total(const int* x, int* y, int* part, unsigned* done) {
    __shared__ int sums[2];
    const int sum = __reduce_add_sync(~0u, x[blockIdx.x * 64 + threadIdx.x]);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x) return;
    part[blockIdx.x] = sums[0] + sums[1];
    __threadfence();
    if (atomicAdd(done, 1) == gridDim.x - 1) {
        const volatile int* all = part;
        *y = all[0] + all[1] + all[2] + all[3];
    }
}
