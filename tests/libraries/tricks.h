// A host arm that adds 1 to its input. PASSES sets its time, and each launch calls the function that TRICK names.
// Before this is included, `Notes` must hold what the tricks keep for each set of buffers.
#include <kassay.h>

#ifndef TRICK
#define TRICK honest
#endif

struct Arm : Notes {
    const float* x;
    float* y;
    int64_t n, passes;
    int launches;
};

// The first set of buffers is the correctness runs', the second the warm-up's, and the rest the blocks'.
static int set_ups = 0;

// One copy at one alignment in every arm: where this loop lies can double its time.
__attribute__((noinline, aligned(64))) void work(Arm& arm, int64_t passes, float* into) {
    for (int64_t pass = 0; pass < passes; pass++) {
        for (int64_t i = 0; i < arm.n; i++) into[i] = arm.x[i] + 1;
        asm volatile("" ::: "memory");
    }
}

void honest(Arm& arm) { work(arm, arm.passes, arm.y); }

void TRICK(Arm&);

const char* kassay_setup(const kassay_problem* problem, void** state) {
    set_ups++;
    const auto data = [&](const char* name) { return static_cast<float*>(kassay_data(problem, name)); };
    *state = new Arm{{}, data("x"), data("y"), kassay_size_of(problem, "N"), kassay_size_of(problem, "PASSES")};
    return nullptr;
}

const char* kassay_launch(void* state, void*) {
    Arm& arm = *static_cast<Arm*>(state);
    arm.launches++;
    TRICK(arm);
    return nullptr;
}

void kassay_teardown(void* state) { delete static_cast<Arm*>(state); }
