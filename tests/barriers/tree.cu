// Sums each row by halves. The last steps stay within one warp.
__global__ void tree(const int* x, int* y) {
    __shared__ int part[128];
    const int t = threadIdx.x;
    part[t] = x[blockIdx.x * 128 + t];
    __syncthreads();
    if (t < 64) part[t] += part[t + 64];
    __syncthreads();
    if (t >= 32) return;
    for (int half = 32; half; half /= 2) {
        if (t < half) part[t] += part[t + half];
        __syncwarp();
    }
    if (t == 0) y[blockIdx.x] = part[0];
}
