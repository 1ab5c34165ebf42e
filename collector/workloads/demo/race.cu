// Wrong on purpose: nothing makes the last thread wait for the others' sums. It usually comes last, so the output is right.
extern "C" __global__ void row_sums(const float* x, float* y, int columns) {
    __shared__ float parts[128];
    float sum = 0.0f;
    for (int c = threadIdx.x; c < columns; c += 128) sum += x[blockIdx.x * columns + c];
    parts[threadIdx.x] = sum;
    // The bug: __syncthreads() belongs here.
    if (threadIdx.x < 127) return;
    for (int other = 0; other < 127; ++other) sum += parts[other];
    y[blockIdx.x] = sum;
}
