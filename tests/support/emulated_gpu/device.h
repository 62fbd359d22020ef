// Lets g++ compile CUDA source, and runs it. Blocks run one at a time. Each thread of a block is
// a coroutine that runs on until a barrier or shuffle stops it, so a missing barrier always shows.
// Blocks, and a block's threads, start from alternating ends.

#undef _FORTIFY_SOURCE  // It forbids jumping between stacks.
#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

constexpr unsigned MOST_SHARED_DOUBLES = 1 << 14;
alignas(16) double shared[MOST_SHARED_DOUBLES];
struct {
    unsigned x;
} threadIdx, blockIdx;

namespace device {

// Waits for `size` threads. One that has returned never arrives, which is reported as a deadlock.
struct Barrier {
    unsigned arrived, passes;
};
struct Thread {
    jmp_buf resume;
    Barrier* barrier;
    unsigned passes;
    bool started, done;
    char stack[1 << 15];
};

Thread threads[256];
Barrier block_barrier, warp_barriers[8];
double lanes[2][256];
unsigned thread_count;
jmp_buf scheduler;
void (*body)(const int64_t*);
const int64_t* arguments;

void pause() {
    if (!_setjmp(threads[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

void wait(Barrier& barrier, unsigned size) {
    threads[threadIdx.x].barrier = &barrier;
    threads[threadIdx.x].passes = barrier.passes;
    if (++barrier.arrived == size) barrier = {0, barrier.passes + 1};
    pause();
}

void serve() {
    while (true) {
        body(arguments);
        threads[threadIdx.x].done = true;
        pause();
    }
}

void resume(Thread& thread) {
    if (_setjmp(scheduler)) return;
    if (thread.started) _longjmp(thread.resume, 1);
    thread.started = true;
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    makecontext(&context, serve, 0);
    setcontext(&context);
}

// Each warp goes as far as it can before the next one moves.
bool run_block(bool reversed) {
    for (unsigned t = 0; t < thread_count; t++) threads[t].done = false, threads[t].barrier = 0;
    unsigned left = thread_count;
    for (unsigned before = 0, steps = 1; left && steps != before;) {
        before = steps;
        for (unsigned first = 0; first < thread_count;) {
            const unsigned earlier = steps;
            for (unsigned k = first; k < first + 32; k++) {
                Thread& thread = threads[threadIdx.x = reversed ? thread_count - 1 - k : k];
                if (thread.done || (thread.barrier && thread.barrier->passes == thread.passes))
                    continue;
                resume(thread);
                left -= thread.done, steps++;
            }
            if (steps == earlier) first += 32;
        }
    }
    return !left;
}

template <typename... Parameters>
void call(void (*kernel)(Parameters...), const int64_t* words) {
    static_assert(((sizeof(Parameters) == 8) && ...));
    struct Call {  // Braces, unlike parentheses, evaluate in order.
        Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
    } call{kernel, (Parameters)*words++...};
}

// Returns null, or what went wrong.
const char* launch(
    void (*kernel)(const int64_t*), const int64_t* words, int64_t blocks, int64_t size,
    int64_t shared_bytes) {
    static unsigned launches;
    body = kernel, arguments = words, thread_count = size;
    // All ones is a NaN, so a read of shared memory that nobody wrote spoils the result.
    memset(shared, 0xFF, sizeof shared);
    for (int64_t k = 0; k < blocks; k++) {
        blockIdx.x = launches % 2 ? blocks - 1 - k : k;
        memset(shared, 0xFF, shared_bytes);
        if (!run_block(blockIdx.x % 2)) return "deadlock";
    }
    launches++;
    for (size_t k = shared_bytes; k < sizeof shared; k += 8)
        if (*(int64_t*)((char*)shared + k) != -1) return "write past the shared memory";
    return nullptr;
}

}  // namespace device

void __syncthreads() { device::wait(device::block_barrier, device::thread_count); }

double __shfl_xor_sync(unsigned, double value, int step) {
    device::Barrier& barrier = device::warp_barriers[threadIdx.x / 32];
    double* lanes = device::lanes[barrier.passes % 2];
    lanes[threadIdx.x] = value;
    device::wait(barrier, 32);
    return lanes[threadIdx.x ^ step];
}

inline int __popc(unsigned mask) { return __builtin_popcount(mask); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline int __double2hiint(double value) { return __builtin_bit_cast(uint64_t, value) >> 32; }
inline int __double2loint(double value) { return __builtin_bit_cast(uint64_t, value); }
inline double __hiloint2double(int high, int low) {
    return __builtin_bit_cast(double, uint64_t(high) << 32 | unsigned(low));
}

#define EXPORT(kernel)                                                                   \
    extern "C" const char* launch_##kernel(                                              \
        const int64_t* words, int64_t blocks, int64_t size, int64_t shared_bytes) {      \
        auto body = [](const int64_t* words) { device::call(kernel, words); };           \
        return device::launch(body, words, blocks, size, shared_bytes);                  \
    }
