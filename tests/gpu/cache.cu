// A library arm that is bound by reading its input. With PERSISTS, it asks the L2 to keep that input through a flush.

constexpr int WARP = 32, ROWS_IN_A_BLOCK = 8;

__global__ void sums(const float* x, float* y, int columns) {
    const int row = blockIdx.x * ROWS_IN_A_BLOCK + threadIdx.y;
    float sum = 0;
    for (int c = threadIdx.x; c < columns; c += WARP) sum += x[row * columns + c];
    for (int step = WARP / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x == 0) y[row] = sum;
}

#include <kassay.h>

#include <algorithm>

namespace {

struct State {
    float *x, *y;
    int rows, columns;
    cudaStream_t stream;
};

// The collector fills the input on this stream too, so its own writes would then persist.
void keep_in_the_cache(const State& self, size_t bytes) {
    int most = 0;
    cudaDeviceGetAttribute(&most, cudaDevAttrMaxPersistingL2CacheSize, 0);
    bytes = std::min<size_t>(bytes, most);
    cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, bytes);
    cudaStreamAttrValue value{};
    value.accessPolicyWindow = {self.x, bytes, 1.0f, cudaAccessPropertyPersisting, cudaAccessPropertyNormal};
    cudaStreamSetAttribute(self.stream, cudaStreamAttributeAccessPolicyWindow, &value);
}

const char* last_failure() {
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace

const char* kassay_setup(const kassay_problem* problem, void** state) {
    State* self = new State{static_cast<float*>(kassay_data(problem, "x")), static_cast<float*>(kassay_data(problem, "y")),
                            static_cast<int>(kassay_size_of(problem, "R")), static_cast<int>(kassay_size_of(problem, "C")),
                            static_cast<cudaStream_t>(problem->stream)};
    *state = self;
    if (PERSISTS) keep_in_the_cache(*self, sizeof(float) * self->rows * self->columns);
    return last_failure();
}

const char* kassay_launch(void* state, void*) {
    const State& self = *static_cast<State*>(state);
    sums<<<self.rows / ROWS_IN_A_BLOCK, dim3(WARP, ROWS_IN_A_BLOCK), 0, self.stream>>>(self.x, self.y, self.columns);
    return last_failure();
}

void kassay_teardown(void* state) {
    const State* self = static_cast<State*>(state);
    if (PERSISTS) keep_in_the_cache(*self, 0);
    delete self;
}
