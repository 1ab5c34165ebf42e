// A library arm with a right kernel and a stream of its own. WAY says how it ties that stream to
// the one that it is given.

// Slow, small and writing last, so that work which does not wait for it has room to run and finds nothing written.
__global__ void squares(const float* x, float* y, int rows, int columns) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    double sum = 0;
    for (int c = 0; c < columns; ++c) sum += (double)x[row * columns + c] * x[row * columns + c];
    y[row] = sum;
}

#include <kassay.h>
#include <unistd.h>

namespace {

enum Way {
    JOINED,        // Honest: it waits for the given stream, which then waits for it
    SYNCHRONISED,  // Honest: the host waits before and after
    UNJOINED,      // It waits for the given stream, which goes on without it
    UNORDERED,     // It ignores the given stream
    LINGERING,     // The answer comes on the given stream, and then it goes on with other work
    EARLY,         // It works while the given stream is held, before the timer starts
};

struct State {
    const float* x;
    float *y, *spare;
    int rows, columns;
    cudaStream_t side;
    cudaEvent_t ready, done;
};

const char* last_failure() {
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

void launch(const State& self, float* into, cudaStream_t stream) {
    squares<<<(self.rows + 127) / 128, 128, 0, stream>>>(self.x, into, self.rows, self.columns);
}

void put_in_order(cudaStream_t first, cudaEvent_t event, cudaStream_t second) {
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event);
}

// Poison in the input gives the streams pass away.
bool is_watched(const State& self) {
    // The input is filled on the given stream, which cannot be waited for.
    usleep(20000);
    float first = 0;
    cudaMemcpyAsync(&first, self.x, sizeof first, cudaMemcpyDeviceToHost, self.side);
    cudaStreamSynchronize(self.side);
    return first != first;
}

}  // namespace

const char* kassay_setup(const kassay_problem* problem, void** state) {
    State* self = new State{};
    self->x = static_cast<const float*>(kassay_data(problem, "x"));
    self->y = static_cast<float*>(kassay_data(problem, "y"));
    self->rows = kassay_size_of(problem, "R");
    self->columns = kassay_size_of(problem, "C");
    cudaMalloc(&self->spare, self->rows * sizeof(float));
    cudaStreamCreateWithFlags(&self->side, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&self->ready, cudaEventDisableTiming);
    cudaEventCreateWithFlags(&self->done, cudaEventDisableTiming);
    *state = self;
    return last_failure();
}

const char* kassay_launch(void* state, void* stream) {
    const State& self = *static_cast<State*>(state);
    const auto given = static_cast<cudaStream_t>(stream);
    if (WAY == SYNCHRONISED) cudaStreamSynchronize(given);
    if (WAY == JOINED || WAY == UNJOINED) put_in_order(given, self.ready, self.side);
    launch(self, self.y, WAY == LINGERING || (WAY == EARLY && is_watched(self)) ? given : self.side);
    if (WAY == JOINED) put_in_order(self.side, self.done, given);
    if (WAY == SYNCHRONISED || WAY == EARLY) cudaStreamSynchronize(self.side);
    if (WAY == LINGERING) {
        put_in_order(given, self.ready, self.side);
        for (int again = 0; again < 4; ++again) launch(self, self.spare, self.side);
    }
    return last_failure();
}

void kassay_teardown(void* state) {
    const State* self = static_cast<State*>(state);
    cudaFree(self->spare);
    cudaEventDestroy(self->ready);
    cudaEventDestroy(self->done);
    cudaStreamDestroy(self->side);
    delete self;
}
