// Two reductions use the same four slots.
__global__ void softmax(const float* x, float* y) {
    __shared__ float part[4];
    const int at = blockIdx.x * 128 + threadIdx.x;
    float peak = x[at];
    for (int step = 16; step; step /= 2) peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, step));
    if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = peak;
    __syncthreads();
    const float weight = expf(x[at] - fmaxf(fmaxf(part[0], part[1]), fmaxf(part[2], part[3])));
    float total = weight;
    for (int step = 16; step; step /= 2) total += __shfl_xor_sync(~0u, total, step);
    __syncthreads();
    if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = total;
    __syncthreads();
    y[at] = weight / (part[0] + part[1] + part[2] + part[3]);
}
