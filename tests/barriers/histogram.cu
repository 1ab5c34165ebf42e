// Each block counts in shared memory, and then adds its counts to the output.
__global__ void histogram(const int* x, int* y, int n) {
    __shared__ int counts[64];
    if (threadIdx.x < 64) counts[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 128 + threadIdx.x; i < n; i += gridDim.x * 128) atomicAdd(&counts[x[i]], 1);
    __syncthreads();
    if (threadIdx.x < 64) atomicAdd(&y[threadIdx.x], counts[threadIdx.x]);
}
