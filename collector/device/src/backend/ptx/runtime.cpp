// The CUDA runtime, for an arm whose kernels run on the PTX machine. It is compiled with the arm's own CUDA headers.
// Every call has ended when it returns, so streams and events only have to exist.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

// `runtime.rs` has these two structs.
struct Encoding {
    void* address;
    const cuuint64_t *sides, *strides;
    const cuuint32_t *box_sides, *element_strides;
    uint32_t rank, element_type, interleave, swizzle, fill;
};

struct Machine {
    const void* arm;
    uint32_t sm_version, processors, shared_bytes;
    bool (*launch)(const void*, const char*, const dim3*, const dim3*, uint32_t, bool, void**);
    bool (*describe)(const void*, const char*, uint32_t, uint32_t, uint32_t*);
    bool (*allocate)(const void*, uint64_t, bool, void**);
    bool (*free)(const void*, void*);
    bool (*copy)(const void*, void*, const void*, size_t);
    bool (*set)(const void*, void*, uint8_t, size_t);
    bool (*variable)(const void*, const char*, uint64_t*);
    bool (*encode)(CUtensorMap*, const Encoding*);
    void (*stop)(const void*, const char*, bool);
};

namespace {

constexpr size_t UNASKED_SHARED_BYTES = 48 << 10, MEMORY_BYTES = size_t{16} << 30;

struct Symbol {
    const char* name = "";
    size_t allowed_shared_bytes = 0;
};

struct Configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
};

const Machine* attached;
thread_local std::jmp_buf* way_out;
thread_local std::vector<Configuration> configurations;

// Kernels and variables, by their address on the host. They are registered before this file's statics would be made.
std::map<const void*, Symbol>& symbols() {
    static auto* all = new std::map<const void*, Symbol>;
    return *all;
}

const Machine& machine() {
    if (attached) return *attached;
    std::fputs("A global's constructor calls CUDA, which the ptx backend cannot serve: do that in `setup`.\n", stderr);
    std::exit(1);
}

// Leaves the arm at once if it can, since its own checks would end the process and lose the cause.
cudaError_t checked(bool is_done) {
    if (!is_done && way_out) std::longjmp(*way_out, 1);
    return is_done ? cudaSuccess : cudaErrorUnknown;
}

#define CALL(function, ...) checked(machine().function(machine().arm, __VA_ARGS__))

template <class T, class V>
cudaError_t give(T* result, V value) {
    if (result) *result = (T)value;
    return cudaSuccess;
}

template <class Handle>
cudaError_t new_handle(Handle* handle) {
    static uintptr_t last = 0x100;
    return give(handle, ++last);
}

struct Facts {
    uint32_t static_shared_bytes, most_threads, resident_blocks;
};

Facts facts_of(const void* kernel, int threads = 1, size_t shared_bytes = 0) {
    uint32_t facts[3] = {};
    CALL(describe, symbols()[kernel].name, threads, shared_bytes, facts);
    return {facts[0], facts[1], facts[2]};
}

cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, bool is_cooperative) {
    const Symbol& symbol = symbols()[kernel];
    if (shared_bytes > symbol.allowed_shared_bytes && shared_bytes + facts_of(kernel).static_shared_bytes > UNASKED_SHARED_BYTES) {
        machine().stop(machine().arm, "a launch takes over 48 KiB of shared memory, and cudaFuncSetAttribute has not allowed that.", false);
        return checked(false);
    }
    return CALL(launch, symbol.name, &grid, &block, shared_bytes, is_cooperative, arguments);
}

char* address_of(const void* variable, size_t* bytes = nullptr) {
    uint64_t facts[2] = {};
    CALL(variable, symbols()[variable].name, facts);
    give(bytes, facts[1]);
    return (char*)facts[0];
}

cudaDeviceProp properties() {
    cudaDeviceProp all{};
    std::strcpy(all.name, "PTX machine (not a GPU)");
    all.major = machine().sm_version / 10;
    all.minor = machine().sm_version % 10;
    all.multiProcessorCount = machine().processors;
    all.totalGlobalMem = MEMORY_BYTES;
    all.totalConstMem = 64 << 10;
    all.l2CacheSize = 40 << 20;
    all.sharedMemPerBlock = UNASKED_SHARED_BYTES;
    all.sharedMemPerBlockOptin = machine().shared_bytes;
    all.reservedSharedMemPerBlock = 1024;
    all.sharedMemPerMultiprocessor = machine().shared_bytes + 1024;
    all.regsPerBlock = all.regsPerMultiprocessor = 64 << 10;
    all.warpSize = all.maxBlocksPerMultiProcessor = 32;
    all.maxThreadsPerBlock = all.maxThreadsDim[0] = all.maxThreadsDim[1] = 1024;
    all.maxThreadsDim[2] = 64;
    all.maxThreadsPerMultiProcessor = 2048;
    all.maxGridSize[0] = INT32_MAX;
    all.maxGridSize[1] = all.maxGridSize[2] = 65535;
    all.cooperativeLaunch = all.unifiedAddressing = all.canMapHostMemory = all.managedMemory = all.memoryPoolsSupported = 1;
    return all;
}

}  // namespace

int kassay_lacks(const char* name) {
    machine().stop(machine().arm, name, true);
    return checked(false);
}

extern "C" {

#pragma GCC visibility push(default)

void kassay_attach(const Machine* given) { attached = given; }

const char* kassay_guarded(const char* (*function)(void*, void*), void* first, void* second) {
    std::jmp_buf here;
    const char* message = setjmp(here) ? nullptr : (way_out = &here, function(first, second));
    way_out = nullptr;
    return message;
}

#pragma GCC visibility pop

// What nvcc's own code calls.
void** __cudaRegisterFatBinary(void* binary) { return new void*(binary); }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFunction(void**, const char* kernel, char*, const char* name) { symbols()[kernel].name = name; }
void __cudaRegisterVar(void**, char* variable, char*, const char* name) { symbols()[variable].name = name; }
cudaError_t __cudaGetKernel(const void** handle, const void* kernel) { return give(handle, kernel); }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
    configurations.push_back({grid, block, shared_bytes, stream});
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
    const Configuration last = configurations.back();
    configurations.pop_back();
    *grid = last.grid, *block = last.block, *shared_bytes = last.shared_bytes, *stream = last.stream;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, cudaStream_t) {
    return launch(kernel, grid, block, arguments, shared_bytes, false);
}

// Launches.
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, cudaStream_t) {
    return launch(kernel, grid, block, arguments, shared_bytes, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, cudaStream_t) {
    return launch(kernel, grid, block, arguments, shared_bytes, true);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* kernel, void** arguments) {
    bool is_cooperative = false;
    for (unsigned i = 0; i < given->numAttrs; i++) {
        const auto& [id, _, value] = given->attrs[i];
        is_cooperative |= id == cudaLaunchAttributeCooperative && value.cooperative;
        if (id == cudaLaunchAttributeClusterDimension && value.clusterDim.x * value.clusterDim.y * value.clusterDim.z > 1) {
            return (cudaError_t)kassay_lacks("a launch with clusters");
        }
    }
    return launch(kernel, given->gridDim, given->blockDim, arguments, given->dynamicSmemBytes, is_cooperative);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) symbols()[kernel].allowed_shared_bytes = value;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
    const Facts facts = facts_of(kernel);
    *attributes = {};
    attributes->sharedSizeBytes = facts.static_shared_bytes;
    attributes->maxThreadsPerBlock = facts.most_threads;
    attributes->maxDynamicSharedSizeBytes = std::max(symbols()[kernel].allowed_shared_bytes, UNASKED_SHARED_BYTES - facts.static_shared_bytes);
    attributes->ptxVersion = attributes->binaryVersion = machine().sm_version;
    // PTX does not settle the registers, and with this many they limit no launch.
    attributes->numRegs = 32;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads, size_t shared_bytes) {
    return give(blocks, facts_of(kernel, threads, shared_bytes).resident_blocks);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel, int threads, size_t shared_bytes, unsigned) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

// Memory.
cudaError_t cudaMalloc(void** memory, size_t bytes) { return CALL(allocate, bytes, false, memory); }
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) { return cudaMalloc(memory, bytes); }
cudaError_t cudaMallocHost(void** memory, size_t bytes) { return CALL(allocate, bytes, true, memory); }
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) { return cudaMallocHost(memory, bytes); }
cudaError_t cudaMallocManaged(void** memory, size_t bytes, unsigned) { return cudaMallocHost(memory, bytes); }
cudaError_t cudaHostGetDevicePointer(void** memory, void* on_the_host, unsigned) { return give(memory, on_the_host); }
cudaError_t cudaFree(void* memory) { return memory ? CALL(free, memory) : cudaSuccess; }
cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }
cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return give(free, MEMORY_BYTES), give(total, MEMORY_BYTES); }
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) { return bytes ? CALL(copy, to, from, bytes) : cudaSuccess; }
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t) { return cudaMemcpy(to, from, bytes, kind); }
cudaError_t cudaMemset(void* memory, int value, size_t bytes) { return bytes ? CALL(set, memory, value, bytes) : cudaSuccess; }
cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t) { return cudaMemset(memory, value, bytes); }
cudaError_t cudaGetSymbolAddress(void** address, const void* variable) { return give(address, address_of(variable)); }
cudaError_t cudaGetSymbolSize(size_t* bytes, const void* variable) { return address_of(variable, bytes), cudaSuccess; }

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t bytes, size_t rows, cudaMemcpyKind kind) {
    for (size_t row = 0; row < rows; row++) {
        if (cudaError_t error = cudaMemcpy((char*)to + row * to_pitch, (const char*)from + row * from_pitch, bytes, kind)) return error;
    }
    return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t bytes, size_t rows, cudaMemcpyKind kind, cudaStream_t) {
    return cudaMemcpy2D(to, to_pitch, from, from_pitch, bytes, rows, kind);
}

cudaError_t cudaMemcpyToSymbol(const void* variable, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    return cudaMemcpy(address_of(variable) + offset, from, bytes, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* variable, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind, cudaStream_t) {
    return cudaMemcpyToSymbol(variable, from, bytes, offset, kind);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* variable, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    return cudaMemcpy(to, address_of(variable) + offset, bytes, kind);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* variable, size_t bytes, size_t offset, cudaMemcpyKind kind, cudaStream_t) {
    return cudaMemcpyFromSymbol(to, variable, bytes, offset, kind);
}

// The device. A fault stops the arm, so no error is ever left for it to ask about.
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
const char* cudaGetErrorName(cudaError_t error) { return error ? "cudaErrorUnknown" : "cudaSuccess"; }
const char* cudaGetErrorString(cudaError_t error) { return error ? "the PTX machine refused the call" : "no error"; }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* all, int) { return give(all, properties()); }
cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
    const cudaDeviceProp all = properties();
    switch (attribute) {
        case cudaDevAttrComputeCapabilityMajor: return give(value, all.major);
        case cudaDevAttrComputeCapabilityMinor: return give(value, all.minor);
        case cudaDevAttrMultiProcessorCount: return give(value, all.multiProcessorCount);
        case cudaDevAttrWarpSize: return give(value, all.warpSize);
        case cudaDevAttrL2CacheSize: return give(value, all.l2CacheSize);
        case cudaDevAttrMaxPersistingL2CacheSize: return give(value, all.persistingL2CacheMaxSize);
        case cudaDevAttrMaxThreadsPerBlock: return give(value, all.maxThreadsPerBlock);
        case cudaDevAttrMaxThreadsPerMultiProcessor: return give(value, all.maxThreadsPerMultiProcessor);
        case cudaDevAttrMaxBlocksPerMultiprocessor: return give(value, all.maxBlocksPerMultiProcessor);
        case cudaDevAttrMaxSharedMemoryPerBlock: return give(value, all.sharedMemPerBlock);
        case cudaDevAttrMaxSharedMemoryPerBlockOptin: return give(value, all.sharedMemPerBlockOptin);
        case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return give(value, all.sharedMemPerMultiprocessor);
        case cudaDevAttrReservedSharedMemoryPerBlock: return give(value, all.reservedSharedMemPerBlock);
        case cudaDevAttrMaxRegistersPerBlock:
        case cudaDevAttrMaxRegistersPerMultiprocessor: return give(value, all.regsPerBlock);
        case cudaDevAttrMaxBlockDimX:
        case cudaDevAttrMaxBlockDimY:
        case cudaDevAttrMaxBlockDimZ: return give(value, all.maxThreadsDim[attribute - cudaDevAttrMaxBlockDimX]);
        case cudaDevAttrMaxGridDimX:
        case cudaDevAttrMaxGridDimY:
        case cudaDevAttrMaxGridDimZ: return give(value, all.maxGridSize[attribute - cudaDevAttrMaxGridDimX]);
        case cudaDevAttrCooperativeLaunch:
        case cudaDevAttrUnifiedAddressing:
        case cudaDevAttrManagedMemory:
        case cudaDevAttrMemoryPoolsSupported: return give(value, 1);
        default: {
            static std::string name;
            return (cudaError_t)kassay_lacks((name = "cudaDeviceGetAttribute for attribute " + std::to_string(attribute)).c_str());
        }
    }
}

// What only orders work or tunes a cache.
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return new_handle(stream); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return new_handle(stream); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) { return new_handle(stream); }
cudaError_t cudaEventCreate(cudaEvent_t* event) { return new_handle(event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return new_handle(event); }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) { return give(milliseconds, 0); }
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) { return give(status, cudaStreamCaptureStatusNone); }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) { return cudaSuccess; }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaFuncSetCacheConfig(const void*, cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }

// Tensor maps, which come from the driver.
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address, const cuuint64_t* sides,
                                const cuuint64_t* strides, const cuuint32_t* box_sides, const cuuint32_t* element_strides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill fill) {
    const Encoding given{address, sides, strides, box_sides, element_strides, rank, type, interleave, swizzle, fill};
    return machine().encode(map, &given) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long, cudaDriverEntryPointQueryResult* status) {
    if (std::strcmp(name, "cuTensorMapEncodeTiled") != 0) return (cudaError_t)kassay_lacks(name);
    return give(function, cuTensorMapEncodeTiled), give(status, cudaDriverEntryPointSuccess);
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long flags, cudaDriverEntryPointQueryResult* status) {
    return cudaGetDriverEntryPoint(name, function, flags, status);
}
#endif
}
