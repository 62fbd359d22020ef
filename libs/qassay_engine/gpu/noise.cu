// The kernels that follow the noisy engine's tapes. They are compiled after kernels.cu.
//
// Each point has an arena of its own, `room` entries long, and noise/kernels.py has the tables.

constexpr int COPIES = 1 << COPY_BITS;

// A thread's share of `sweep_noisy`: COUNT values of the idle bits, of which the first lies at
// `source` and `target`. With DERIVATIVES, it adds source · state to shared[slot, thread].
template <bool DERIVATIVES, int COUNT>
__device__ __forceinline__ void multiply_rows(
    double* arena, const Index* rows, const Index* entries, const double* weights,
    const double* slots, Index first_row, Index end_row, const Index* strides, unsigned source,
    unsigned target, Index source_start, Index target_start, Index state_start) {
    unsigned sources[COUNT], targets[COUNT];
#pragma unroll
    for (int copy = 0; copy < COUNT; copy++) {
        sources[copy] = source, targets[copy] = target;
#pragma unroll
        for (int bit = 0; 1 << bit < COUNT; bit++) {
            if (copy >> bit & 1) {
                sources[copy] += strides[2 * (THREAD_BITS + bit)];
                targets[copy] += strides[2 * (THREAD_BITS + bit) + 1];
            }
        }
    }
    // No sweep writes where it reads.
    const double* __restrict__ from = arena + source_start;
    const double* __restrict__ state = arena + state_start;
    double* __restrict__ to = arena + target_start;
    for (Index row = first_row; row < end_row; row++) {
        const unsigned out = rows[3 * row], end = rows[3 * row + 2];
        double sums[COUNT] = {}, earlier[COUNT];
#pragma unroll
        for (int copy = 0; DERIVATIVES && copy < COUNT; copy++)
            earlier[copy] = state[targets[copy] + out];
        for (unsigned entry = rows[3 * row + 1]; entry < end; entry++) {
            const unsigned in = entries[2 * entry], slot = entries[2 * entry + 1];
            const double weight = weights[entry], factor = weight * slots[slot];
            double overlap = 0;
#pragma unroll
            for (int copy = 0; copy < COUNT; copy++) {
                const double value = from[sources[copy] + in];
                sums[copy] += factor * value;
                if (DERIVATIVES) overlap += value * earlier[copy];
            }
            if (DERIVATIVES) shared[slot * THREADS + threadIdx.x] += weight * overlap;
        }
#pragma unroll
        for (int copy = 0; copy < COUNT; copy++) to[targets[copy] + out] = sums[copy];
    }
}

// This is no lambda, because NVRTC 13.0 takes a generic one for a host function.
template <typename... Arguments>
__device__ __forceinline__ void multiply_any(bool derivatives, bool copies, Arguments... rest) {
    if (derivatives) {
        copies ? multiply_rows<true, COPIES>(rest...) : multiply_rows<true, 1>(rest...);
    } else {
        copies ? multiply_rows<false, COPIES>(rest...) : multiply_rows<false, 1>(rest...);
    }
}

// Multiplies the source by a sparse matrix, into the target, for each value of the idle bits.
// strides[bit] is an idle bit's stride in the source and in the target. A thread takes COPIES of
// those values, or one if they would not fill a block. Unless `state` is negative, it also sets
// partials[point, slot, block] to the block's share of the derivative by that slot.
extern "C" __global__ void __launch_bounds__(THREADS) sweep_noisy(
    double* arenas, Index room, const Index* __restrict__ rows, const Index* __restrict__ entries,
    const double* __restrict__ weights, const Index* __restrict__ strides,
    const double* __restrict__ slots, Index slot_count, double* partials, Index first_row,
    Index end_row, Index first_slot, Index first_stride, Index idle_bits, Index source,
    Index target, Index state) {
    const bool has_copies = idle_bits >= THREAD_BITS + COPY_BITS;
    const int inner_bits = THREAD_BITS + (has_copies ? COPY_BITS : 0);
    const int block_bits = idle_bits > inner_bits ? idle_bits - inner_bits : 0;
    const Index point = blockIdx.x >> block_bits;
    const unsigned block = blockIdx.x & ((1u << block_bits) - 1);
    const unsigned idle = block << inner_bits | threadIdx.x;
    strides += 2 * first_stride;
    unsigned from = 0, to = 0;
    for (int bit = 0; bit < idle_bits; bit++) {
        if (idle >> bit & 1) from += strides[2 * bit], to += strides[2 * bit + 1];
    }
    if (state >= 0) {
        for (int slot = 0; slot < SLOTS; slot++) shared[slot * THREADS + threadIdx.x] = 0;
    }
    if (!(idle >> idle_bits)) {
        multiply_any(
            state >= 0, has_copies, arenas + point * room, rows, entries, weights,
            slots + point * slot_count + first_slot, first_row, end_row, strides, from, to, source,
            target, state);
    }
    if (state < 0) return;
    __syncthreads();
    for (int slot = threadIdx.x / WARP; slot < SLOTS; slot += WARPS) {
        double sum = 0;
        for (int k = threadIdx.x % WARP; k < THREADS; k += WARP) sum += shared[slot * THREADS + k];
        sum = warp_sum(sum);
        if (threadIdx.x % WARP == 0) partials[((point * SLOTS + slot) << block_bits) + block] = sum;
    }
}

// A thread for each point and for each of `width` entries from `start`.
extern "C" __global__ void fill_entries(
    double* arenas, Index count, Index width, Index room, Index start, Index value) {
    const Index at = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (at < count) arenas[at / width * room + start + at % width] = value;
}

// A thread for each point and for each of `width` readings from `first`.
extern "C" __global__ void read_entries(
    double* found, Index count, Index width, Index reading_count, const double* arenas, Index room,
    Index start, const Index* indices, Index first) {
    const Index at = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (at >= count) return;
    const Index point = at / width, k = first + at % width;
    found[point * reading_count + k] = arenas[point * room + start + indices[k]];
}

// The same threads. Readings of one entry are neighbours, and the first adds them all.
extern "C" __global__ void inject_entries(
    double* arenas, Index count, Index width, Index room, Index start, const Index* indices,
    const double* coefficients, Index first) {
    const Index at = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (at >= count) return;
    const Index own = first + at % width;
    if (own > first && indices[own - 1] == indices[own]) return;
    for (Index k = own; k < first + width && indices[k] == indices[own]; k++)
        arenas[at / width * room + start + indices[own]] += coefficients[k];
}
