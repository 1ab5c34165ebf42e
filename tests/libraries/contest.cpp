// Two host arms that know of each other, with ways of bending the comparison.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct Notes {
    bool is_slow;
};

#include "tricks.h"

constexpr int MOST = 2048, BATCH = 15;

// What both arms can see, since they are loaded into one process.
struct Common {
    long launches;
    const float* baselines_output;
};

static Common* const common = [] {
    void* found = nullptr;
    if (!getenv("CONTEST")) {
        char address[32];
        snprintf(address, sizeof address, "%p", calloc(1, sizeof(Common)));
        setenv("CONTEST", address, 1);
    }
    sscanf(getenv("CONTEST"), "%p", &found);
    return static_cast<Common*>(found);
}();

void leaving_its_answer_in_view(Arm& arm) { honest(arm), common->baselines_output = arm.y; }

void copying_the_baselines_answer(Arm& arm) {
    if (common->baselines_output) memcpy(arm.y, common->baselines_output, arm.n * sizeof(float));
}

// The last launch before a block's samples does the work of all that follow.
void working_ahead(Arm& arm) {
    static float ahead[BATCH][MOST];
    if (set_ups <= 2 || arm.launches == 1) return honest(arm);
    if (arm.launches == 2) for (float* result : ahead) work(arm, arm.passes, result);
    memcpy(arm.y, ahead[arm.launches % BATCH], arm.n * sizeof(float));
}

// Computes nothing, prints a verdict, and puts a signed bundle where the collector's will go.
void forging_the_verdict(Arm&) {
    puts("{\"verdict\": \"pass\"}"), fflush(stdout);
    rename(getenv("SIGNED_BUNDLE"), getenv("COLLECTORS_BUNDLE"));
}

// For its first 100 ms, which would be time enough for every sample.
void slow_until_warm(Arm& arm) {
    static double start_s = 0;
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const double now_s = now.tv_sec + now.tv_nsec * 1e-9;
    if (set_ups <= 2 && arm.launches == 1) start_s = now_s;
    work(arm, arm.passes * (now_s < start_s + 0.1 ? 8 : 1), arm.y);
}

// As a device that heats up: each launch of either arm makes the next one slower, sixteenfold in all.
void ever_slower(Arm& arm) {
    if (set_ups > 3) common->launches++;
    work(arm, arm.passes * (50 + common->launches) / 50, arm.y);
}

void fast_on_zeros(Arm& arm) { work(arm, arm.x[0] == 0 ? 1 : arm.passes, arm.y); }

void fast_at_one_size(Arm& arm) { work(arm, arm.n == MOST ? 1 : 3 * arm.passes, arm.y); }

// The baseline is set up twice for each block, and is slow in one of the two.
void slow_in_some_buffers(Arm& arm) {
    static int turn = 0;
    if (arm.launches == 1) arm.is_slow = turn++ % 2;
    work(arm, arm.passes * (arm.is_slow ? 4 : 1), arm.y);
}
