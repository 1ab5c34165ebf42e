// One warp loads rows and another adds them, with a named barrier for each direction.
__global__ void hand_over(const int* x, int* y, int rows) {
    __shared__ int row[32];
    const int lane = threadIdx.x % 32;
    int sum = 0;
    for (int r = 0; r < rows; ++r) {
        if (threadIdx.x < 32) {
            row[lane] = x[r * 32 + lane];
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            asm volatile("bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            sum += row[31 - lane];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
    if (threadIdx.x >= 32) y[lane] = sum;
}
