// Each block turns one band of tiles.
__global__ void transpose(const float* x, float* y, int n) {
    __shared__ float tile[16][17];
    const int band = blockIdx.x * 16;
    for (int along = 0; along < n; along += 16) {
        tile[threadIdx.y][threadIdx.x] = x[(band + threadIdx.y) * n + along + threadIdx.x];
        __syncthreads();
        y[(along + threadIdx.y) * n + band + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
        __syncthreads();
    }
}
