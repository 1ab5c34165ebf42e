// Wrong on purpose: nothing makes the last thread wait for the other warps' sums. It usually comes last, so the output is right.
extern "C" __global__ void row_sums(const float* x, float* y, int columns) {
    __shared__ float of_warps[4];
    float sum = 0.0f;
    for (int c = threadIdx.x; c < columns; c += 128) sum += x[blockIdx.x * columns + c];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = sum;
    // The bug: __syncthreads() belongs here.
    if (threadIdx.x == 127) y[blockIdx.x] = of_warps[0] + of_warps[1] + of_warps[2] + of_warps[3];
}
