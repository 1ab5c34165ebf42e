// A running sum, by doubling distances, in place.
__global__ void scan(const int* x, int* y) {
    __shared__ int sums[128];
    const int t = threadIdx.x;
    sums[t] = x[t];
    for (int distance = 1; distance < 128; distance *= 2) {
        __syncthreads();
        const int earlier = t >= distance ? sums[t - distance] : 0;
        __syncthreads();
        sums[t] += earlier;
    }
    __syncthreads();  // Harmless: each thread reads only what it wrote.
    y[t] = sums[t];
}
