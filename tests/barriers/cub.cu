// CUB's scan, a tile at a time. Its storage may be used again only after a barrier.
#include <cub/block/block_scan.cuh>

__global__ void scan(const int* x, int* y, int n) {
    using Scan = cub::BlockScan<int, 128, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    for (int i = threadIdx.x, carried = 0; i < n; i += 128) {
        int sum, total;
        Scan(storage).InclusiveSum(x[i], sum, total);
        y[i] = carried + sum;
        carried += total;
        __syncthreads();
    }
}
