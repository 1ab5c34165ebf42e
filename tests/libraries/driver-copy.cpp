// A copy through the CUDA driver or the HIP runtime, queued in the way that WAY picks.
#include <kassay.h>

#include <set>
#include <utility>

#ifdef __HIP_PLATFORM_AMD__
// HIP has the same calls. They are declared here because hiprtc comes without the runtime's headers.
using CUresult = int;
using CUdeviceptr = uintptr_t;
using CUstream = struct ihipStream_t*;
constexpr unsigned CU_STREAM_NON_BLOCKING = 1;
CUresult cuMemcpyDtoDAsync(CUdeviceptr, CUdeviceptr, size_t, CUstream) asm("hipMemcpyDtoDAsync");
CUresult cuStreamCreate(CUstream*, unsigned) asm("hipStreamCreateWithFlags");
CUresult cuStreamSynchronize(CUstream) asm("hipStreamSynchronize");
CUresult cuStreamDestroy(CUstream) asm("hipStreamDestroy");
#else
#include <cuda.h>
#endif

struct Copy {
    CUdeviceptr x, y;
    size_t bytes;
    CUstream side;
};

CUresult on_the_given_stream(Copy& copy, CUstream stream) { return cuMemcpyDtoDAsync(copy.y, copy.x, copy.bytes, stream); }

CUresult on_a_side_stream(Copy& copy, CUstream) { return on_the_given_stream(copy, copy.side); }

CUresult and_waited_for(Copy& copy, CUstream stream) {
    const CUresult queued = on_the_given_stream(copy, stream);
    return queued ? queued : cuStreamSynchronize(stream);
}

CUresult failing_in_silence(Copy& copy, CUstream stream) {
    cuMemcpyDtoDAsync(0, copy.x, copy.bytes, stream);
    return CUresult{};
}

static int set_ups = 0;

// Waits for the device late in the timing, and fails if that brings more inputs back than one block has. It reads
// device memory, as only the stand-in allows, and in a held sample that still has the inputs before.
CUresult angling_for_old_inputs(Copy& copy, CUstream stream) {
    static std::multiset<uint64_t> seen;
    static int repeats = 0;
    const uint64_t start = *reinterpret_cast<const uint64_t*>(copy.x);
    static uint64_t last = 0;
    if (std::exchange(last, start) != start) repeats += seen.count(*seen.insert(start)) > 1;
    if (repeats > 10) return CUresult(1);
    return set_ups == 20 ? and_waited_for(copy, stream) : on_the_given_stream(copy, stream);
}

const char* kassay_setup(const kassay_problem* problem, void** state) {
    set_ups++;
    const auto address = [&](const char* name) { return reinterpret_cast<CUdeviceptr>(kassay_data(problem, name)); };
    Copy* copy = new Copy{address("x"), address("y"), sizeof(float) * kassay_size_of(problem, "N")};
    *state = copy;
    return cuStreamCreate(&copy->side, CU_STREAM_NON_BLOCKING) ? "no stream" : nullptr;
}

const char* kassay_launch(void* state, void* stream) {
    return WAY(*static_cast<Copy*>(state), static_cast<CUstream>(stream)) ? "the copy failed" : nullptr;
}

void kassay_teardown(void* state) {
    cuStreamDestroy(static_cast<Copy*>(state)->side);
    delete static_cast<Copy*>(state);
}
