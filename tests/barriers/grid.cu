// Blocks hand values to one another across a barrier of the whole grid.
#include <cooperative_groups.h>

__global__ void mirror(const int* x, int* y, int* doubled) {
    const auto grid = cooperative_groups::this_grid();
    doubled[grid.thread_rank()] = 2 * x[grid.thread_rank()];
    grid.sync();
    y[grid.thread_rank()] = doubled[grid.size() - 1 - grid.thread_rank()];
}
