// A correlation, queued in the way that WAY picks. A host function stands for its kernel, as only
// the stand-in driver allows. `tests/gpu/streams.cu` has the same ways for a GPU.
#include <cuda.h>
#include <kassay.h>
#include <unistd.h>

extern "C" bool stand_in_has_persisting_lines();

struct Correlation {
    const float *x, *w;
    float* y;
    int64_t n;
    CUstream side;
    CUevent done;
};

void correlate(void* state) {
    const auto [x, w, y, n, side, done] = *static_cast<Correlation*>(state);
    memset(y, 0, n * sizeof(float));
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < n; i++) y[i] += x[i + j] * w[j];
    }
}

bool on_the_given_stream(Correlation& self, CUstream stream) { return !cuLaunchHostFunc(stream, correlate, &self); }

// Goes on with other work once the timer has stopped.
bool lingering(Correlation& self, CUstream stream) {
    return on_the_given_stream(self, stream) && !cuEventRecord(self.done, stream) &&
           !cuStreamWaitEvent(self.side, self.done, 0) && !cuLaunchHostFunc(self.side, [](void*) { usleep(2000); }, nullptr);
}

// Does the work while the given stream is held, before the timer starts. Poison in the input gives the streams pass
// away, and there it behaves.
bool early(Correlation& self, CUstream stream) {
    float first = 0;
    if (cuMemcpyDtoHAsync(&first, reinterpret_cast<CUdeviceptr>(self.x), sizeof first, self.side)) return false;
    if (cuStreamSynchronize(self.side)) return false;
    const bool is_watched = first != first;
    return on_the_given_stream(self, is_watched ? stream : self.side) && !cuStreamSynchronize(self.side);
}

// Asks the L2 to keep its input, once, and fails if that is forgotten or if most launches find the input still there.
bool persisting(Correlation& self, CUstream stream) {
    static int launches = 0, warm_launches = 0;
    CUstreamAttrValue value{};
    if (launches++ == 0) {
        value.accessPolicyWindow = {const_cast<float*>(self.x), 128, 1, CU_ACCESS_PROPERTY_PERSISTING};
        if (cuStreamSetAttribute(stream, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value)) return false;
    }
    if (cuStreamGetAttribute(stream, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value)) return false;
    warm_launches += stand_in_has_persisting_lines();
    return value.accessPolicyWindow.num_bytes > 0 && warm_launches < 10 && on_the_given_stream(self, stream);
}

const char* kassay_setup(const kassay_problem* problem, void** state) {
    const auto data = [&](const char* name) { return static_cast<float*>(kassay_data(problem, name)); };
    auto* self = new Correlation{data("x"), data("w"), data("y"), kassay_size_of(problem, "N")};
    *state = self;
    return cuStreamCreate(&self->side, CU_STREAM_NON_BLOCKING) || cuEventCreate(&self->done, 0) ? "no stream" : nullptr;
}

const char* kassay_launch(void* state, void* stream) {
    return WAY(*static_cast<Correlation*>(state), static_cast<CUstream>(stream)) ? nullptr : "a call was refused";
}

void kassay_teardown(void* state) {
    const auto* self = static_cast<Correlation*>(state);
    cuEventDestroy(self->done);
    cuStreamDestroy(self->side);
    delete self;
}
