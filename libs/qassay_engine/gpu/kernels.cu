// The kernels that follow a plan. plan.py explains its terms and lays out these structs, and
// binary.py defines TILE_BITS and HELD_BITS.
//
// Every launch is one-dimensional, with THREADS threads in a block, and every scalar argument is
// an Index. No sum uses atomics or depends on the number of points, so results repeat exactly.

typedef long long Index;  // An offset into a batch. An entry's place in one state fits 32 bits.

constexpr int THREAD_BITS = TILE_BITS - HELD_BITS;
constexpr int THREADS = 1 << THREAD_BITS;
constexpr int TILE = 1 << TILE_BITS;
constexpr int HELD = 1 << HELD_BITS;
constexpr int WARP = 32;
constexpr int WARPS = THREADS / WARP;

struct Sweep {
    unsigned first_round, end_round, first_turn, turn_count, outer_bits, earlier_size;
    unsigned basis[32];
};
struct alignas(16) Round {
    unsigned first_turn, end_turn, first_control, end_control;
    unsigned basis[TILE_BITS];
};
struct alignas(16) Turn {
    unsigned x, z, held_x, held_signs;
};
struct Control {
    unsigned z, odd;
};
struct alignas(8) String {
    unsigned x, z;
};
struct alignas(16) Shear {
    double tangent, sine;
};

extern __shared__ double shared[];

__device__ __forceinline__ unsigned parity(unsigned mask) { return __popc(mask) & 1; }

// Negates the value if the bit is set, without using the floating-point unit.
__device__ __forceinline__ double flipped(double value, unsigned signs, int bit) {
    unsigned sign = signs << (31 - bit) & 0x80000000u;
    return __hiloint2double(__double2hiint(value) ^ sign, __double2loint(value));
}

// The sum over GF(2) of the vectors that `chosen` picks.
__device__ __forceinline__ unsigned combine(const unsigned* vectors, int count, unsigned chosen) {
    unsigned sum = 0;
#pragma unroll
    for (int bit = 0; bit < count; bit++) sum ^= chosen >> bit & 1 ? vectors[bit] : 0;
    return sum;
}

// Calls visit(r, origin ^ combine(vectors, HELD_BITS, r)) for each r, in Gray-code order.
template <typename Visit>
__device__ __forceinline__ void each_held(unsigned origin, const unsigned* vectors, Visit visit) {
    unsigned steps[HELD_BITS];
#pragma unroll
    for (int bit = 0; bit < HELD_BITS; bit++) steps[bit] = vectors[bit];
#pragma unroll
    for (int k = 0; k < HELD; k++) {
        if (k) origin ^= combine(steps, HELD_BITS, k & -k);
        visit(k ^ k >> 1, origin);
    }
}

__device__ __forceinline__ double warp_sum(double value) {
#pragma unroll
    for (int step = WARP / 2; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

// Bit r is the parity of (first + r * THREADS) & z, for r below HELD.
__device__ __forceinline__ unsigned column_signs(unsigned first, unsigned z) {
    const unsigned patterns[] = {0xAAAAAAAAu, 0xCCCCCCCCu, 0xF0F0F0F0u, 0xFF00FF00u, 0xFFFF0000u};
    return combine(patterns, HELD_BITS, z >> THREAD_BITS) ^ -parity(first & z);
}

// Three shears make a rotation, in place and with three multiply-adds for a pair.
__device__ __forceinline__ void rotate(double& a, double& b, Shear shear) {
    a -= shear.tangent * b;
    b += shear.sine * a;
    a -= shear.tangent * b;
}

// Turns the pairs (r, r ^ X) of a thread's entries. X is a constant, or they would leave the
// registers. Going backward, it returns the thread's share of the derivative.
template <bool BACKWARD, int X>
__device__ __forceinline__ double turn_held(
    double (&state)[HELD], double (&adjoint)[HELD], unsigned signs, Shear shear) {
    double near = 0, far = 0;
#pragma unroll
    for (int r = 0; r < HELD; r++) {
        if (r & X & -X) continue;
        double b = flipped(state[r ^ X], signs, r);
        if (BACKWARD) {
            double q = flipped(adjoint[r ^ X], signs, r);
            near += q * state[r];
            far += adjoint[r] * b;
            rotate(adjoint[r], q, shear);
            adjoint[r ^ X] = flipped(q, signs, r);
        }
        rotate(state[r], b, shear);
        state[r ^ X] = flipped(b, signs, r);
    }
    return near - far;
}

// Finds `turn_held` for an x from LOW to LOW + COUNT - 1, by bisection.
template <bool BACKWARD, int LOW = 1, int COUNT = HELD - 1>
__device__ __forceinline__ double turn_any(
    unsigned x, double (&state)[HELD], double (&adjoint)[HELD], unsigned signs, Shear shear) {
    constexpr int HALF = COUNT / 2;
    if constexpr (COUNT == 1) {
        return turn_held<BACKWARD, LOW>(state, adjoint, signs, shear);
    } else if (x < LOW + HALF) {
        return turn_any<BACKWARD, LOW, HALF>(x, state, adjoint, signs, shear);
    } else {
        return turn_any<BACKWARD, LOW + HALF, COUNT - HALF>(x, state, adjoint, signs, shear);
    }
}

// A block's shared memory. A forward sweep has only the members up to `state`.
struct Tile {
    Turn turns[THREADS];
    Shear shears[THREADS];
    double state[TILE];
    double adjoint[TILE];
    double derivatives[WARPS][THREADS];
};

__device__ __forceinline__ void keep_derivative(Tile& tile, unsigned turn, double share) {
    share = warp_sum(share);
    if (threadIdx.x % WARP == 0) tile.derivatives[threadIdx.x / WARP][turn] = share;
}

// `outer` holds the sweep's coordinates beyond the tile's own.
template <bool BACKWARD>
__device__ __forceinline__ void plain_round(Tile& tile, const Round& round, unsigned outer) {
    double state[HELD], adjoint[HELD];
    unsigned origin = combine(round.basis, THREAD_BITS, threadIdx.x);
    each_held(origin, round.basis + THREAD_BITS, [&](int r, unsigned u) {
        state[r] = tile.state[u];
        if (BACKWARD) adjoint[r] = tile.adjoint[u];
    });
    const unsigned first = round.first_turn, end = round.end_turn;
#pragma unroll 1
    for (unsigned step = first; step < end; step++) {
        unsigned k = BACKWARD ? first + end - 1 - step : step;
        Turn turn = tile.turns[k];
        unsigned signs = turn.held_signs ^ -parity((outer | origin) & turn.z);
        double share = turn_any<BACKWARD>(turn.held_x, state, adjoint, signs, tile.shears[k]);
        if (BACKWARD) keep_derivative(tile, k, share);
    }
    asm volatile("" : "+r"(origin));  // Or the compiler keeps every address in a register.
    each_held(origin, round.basis + THREAD_BITS, [&](int r, unsigned u) {
        tile.state[u] = state[r];
        if (BACKWARD) tile.adjoint[u] = adjoint[r];
    });
}

// One turn, on the pairs where its controls hold. Both entries of a pair agree on those.
template <bool BACKWARD>
__device__ __forceinline__ void controlled_round(
    Tile& tile, const Round& round, const Control* controls, unsigned outer) {
    const Turn turn = tile.turns[round.first_turn];
    const Shear shear = tile.shears[round.first_turn];
    double share = 0;
#pragma unroll 1
    for (unsigned u = threadIdx.x; u < TILE; u += THREADS) {
        unsigned idle = parity((outer | u) & turn.z), v = u ^ turn.x;
        for (unsigned c = round.first_control; !idle && c < round.end_control; c++)
            idle = parity((outer | u) & controls[c].z) ^ controls[c].odd;
        if (idle) continue;
        if (BACKWARD) {
            share += tile.adjoint[v] * tile.state[u] - tile.adjoint[u] * tile.state[v];
            rotate(tile.adjoint[u], tile.adjoint[v], shear);
        }
        rotate(tile.state[u], tile.state[v], shear);
    }
    if (BACKWARD) keep_derivative(tile, round.first_turn, share);
}

// Applies or undoes a sweep's turns on the tile, which the caller has just written and may read
// straight afterwards. `shears` are those of the block's point.
template <bool BACKWARD>
__device__ __forceinline__ void run_rounds(
    Tile& tile, const Sweep& sweep, const Round* rounds, const Turn* turns,
    const Control* controls, const Shear* shears, unsigned number) {
    if (threadIdx.x < sweep.turn_count) {
        Shear shear = shears[sweep.first_turn + threadIdx.x];
        tile.shears[threadIdx.x] = BACKWARD ? Shear{-shear.tangent, -shear.sine} : shear;
        tile.turns[threadIdx.x] = turns[sweep.first_turn + threadIdx.x];
    }
    __syncthreads();
    const unsigned first = sweep.first_round, end = sweep.end_round;
#pragma unroll 1
    for (unsigned step = first; step < end; step++) {
        const Round& round = rounds[BACKWARD ? first + end - 1 - step : step];
        if (round.first_control == round.end_control) {
            plain_round<BACKWARD>(tile, round, number << TILE_BITS);
        } else {
            controlled_round<BACKWARD>(tile, round, controls, number << TILE_BITS);
        }
        __syncthreads();
    }
}

// Calls visit(place in the tile, place in the state) for this thread's share of tile `number`.
// A warp's places in the state are consecutive.
template <typename Visit>
__device__ __forceinline__ void each_entry(const Sweep& sweep, unsigned number, Visit visit) {
    unsigned origin = combine(sweep.basis, THREAD_BITS, threadIdx.x) ^
                      combine(sweep.basis + TILE_BITS, 32 - TILE_BITS, number);
    asm volatile("" : "+r"(origin));  // As in `plain_round`.
    each_held(origin, sweep.basis + THREAD_BITS, [&](int r, unsigned u) {
        visit(r * THREADS + threadIdx.x, u);
    });
}

// A thread for each point and turn. angles[turn] is (offset, scale), and a fixed one has the
// column -1. An angle is moved by π if its cosine is negative, which only negates the state.
extern "C" __global__ void set_shears(
    Shear* shears, Index count, Index turn_count, const double* angles, const Index* columns,
    const double* values, Index column_count) {
    Index at = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (at >= count) return;
    Index point = at / turn_count, turn = at % turn_count;
    double angle = angles[2 * turn], sine, cosine;
    if (columns[turn] >= 0) {
        // Rounded twice, as on the CPU: for a huge angle, fusing them would give another one.
        double value = values[point * column_count + columns[turn]];
        angle = __dadd_rn(angle, __dmul_rn(angles[2 * turn + 1], value));
    }
    sincos(angle, &sine, &cosine);
    if (cosine < 0) sine = -sine, cosine = -cosine;
    shears[at] = Shear{sine / (1 + cosine), sine};
}

// A block for each point and tile. It reads `source`, which may be `states`, and takes the
// entries that no earlier sweep reached as zero.
extern "C" __global__ void __launch_bounds__(THREADS, 4) sweep_forward(
    const Sweep* __restrict__ sweeps, const Round* __restrict__ rounds,
    const Turn* __restrict__ turns, const Control* __restrict__ controls,
    const Shear* __restrict__ shears, Index turn_count, Index index, double* states, Index size,
    const double* source, Index source_size) {
    Tile& tile = *reinterpret_cast<Tile*>(shared);
    const Sweep& sweep = sweeps[index];
    const Index point = blockIdx.x >> sweep.outer_bits;
    const unsigned number = blockIdx.x & ((1u << sweep.outer_bits) - 1);
    const unsigned earlier_size = sweep.earlier_size;
    each_entry(sweep, number, [&](unsigned place, unsigned u) {
        tile.state[place] = u < earlier_size ? source[point * source_size + u] : 0.0;
    });
    run_rounds<false>(tile, sweep, rounds, turns, controls, shears + point * turn_count, number);
    each_entry(sweep, number, [&](unsigned place, unsigned u) {
        states[point * size + u] = tile.state[place];
    });
}

// A block for each point and tile. It undoes a sweep on the states and their adjoints, stores the
// entries that an earlier sweep will read, and sets partials[point, turn of the sweep, tile].
extern "C" __global__ void __launch_bounds__(THREADS, 3) sweep_backward(
    const Sweep* __restrict__ sweeps, const Round* __restrict__ rounds,
    const Turn* __restrict__ turns, const Control* __restrict__ controls,
    const Shear* __restrict__ shears, Index turn_count, Index index, double* states, Index size,
    double* adjoints, double* partials) {
    Tile& tile = *reinterpret_cast<Tile*>(shared);
    const Sweep& sweep = sweeps[index];
    const Index point = blockIdx.x >> sweep.outer_bits;
    const unsigned number = blockIdx.x & ((1u << sweep.outer_bits) - 1);
    each_entry(sweep, number, [&](unsigned place, unsigned u) {
        tile.state[place] = states[point * size + u];
        tile.adjoint[place] = adjoints[point * size + u];
    });
    run_rounds<true>(tile, sweep, rounds, turns, controls, shears + point * turn_count, number);
    const unsigned earlier_size = index ? sweep.earlier_size : 0;
    each_entry(sweep, number, [&](unsigned place, unsigned u) {
        if (u >= earlier_size) return;
        states[point * size + u] = tile.state[place];
        adjoints[point * size + u] = tile.adjoint[place];
    });
    if (threadIdx.x < sweep.turn_count) {
        double sum = 0;
        for (int warp = 0; warp < WARPS; warp++) sum += tile.derivatives[warp][threadIdx.x];
        partials[((point * sweep.turn_count + threadIdx.x) << sweep.outer_bits) + number] = sum;
    }
}

// Sets partials[point, row, warp] for a kernel with a block for each TILE consecutive entries.
__device__ __forceinline__ void keep_partial(
    double* partials, Index size, Index row_count, Index row, double share) {
    const unsigned tiles = size / TILE;
    const Index point = blockIdx.x / tiles, number = blockIdx.x % tiles;
    share = warp_sum(share);
    if (threadIdx.x % WARP == 0)
        partials[((point * row_count + row) * tiles + number) * WARPS + threadIdx.x / WARP] = share;
}

// Applies the sum of the terms, which are sorted by x, and stores that if `keep` is set.
// Row 0 of the partials is for its expectation, and row 1 for the state's squared norm.
extern "C" __global__ void __launch_bounds__(THREADS, 4) apply_terms(
    const String* __restrict__ strings, const double* __restrict__ coefficients, Index count,
    const double* __restrict__ states, Index size, double* adjoints, Index keep,
    double* partials) {
    constexpr int CHUNK = HELD / 2;
    const Index start = Index(blockIdx.x) * TILE, base = start & -size;
    double cost = 0, norm = 0;
#pragma unroll 1
    for (unsigned chunk = 0; chunk < TILE; chunk += CHUNK * THREADS) {
        const unsigned first = unsigned(start - base) + chunk + threadIdx.x;
        double sums[CHUNK] = {};
        for (Index k = 0; k < count;) {
            const unsigned x = strings[k].x;
            double weights[CHUNK] = {};
            for (; k < count && strings[k].x == x; k++) {
                unsigned signs = column_signs(first, strings[k].z);
#pragma unroll
                for (int r = 0; r < CHUNK; r++) weights[r] += flipped(coefficients[k], signs, r);
            }
#pragma unroll
            for (int r = 0; r < CHUNK; r++)
                sums[r] += weights[r] * states[base + ((first + r * THREADS) ^ x)];
        }
#pragma unroll
        for (int r = 0; r < CHUNK; r++) {
            double entry = states[base + first + r * THREADS];
            cost += entry * sums[r];
            norm += entry * entry;
            if (keep) adjoints[base + first + r * THREADS] = sums[r];
        }
    }
    keep_partial(partials, size, 2, 0, cost);
    keep_partial(partials, size, 2, 1, norm);
}

// Row k of the partials is for ⟨bra| X^x Z^z |ket⟩ of string k, and a last one for ⟨ket|ket⟩.
extern "C" __global__ void __launch_bounds__(THREADS, 4) take_products(
    const String* __restrict__ strings, Index count, const double* __restrict__ bras,
    const double* __restrict__ kets, Index size, double* partials) {
    const Index start = Index(blockIdx.x) * TILE, base = start & -size;
    const unsigned first = unsigned(start - base) + threadIdx.x;
    double ket[HELD], norm = 0;
#pragma unroll
    for (int r = 0; r < HELD; r++) {
        ket[r] = kets[base + first + r * THREADS];
        norm += ket[r] * ket[r];
    }
    keep_partial(partials, size, count + 1, count, norm);
    for (Index k = 0; k < count; k++) {
        const unsigned x = strings[k].x, signs = column_signs(first, strings[k].z);
        double sum = 0;
#pragma unroll
        for (int r = 0; r < HELD; r++)
            sum += flipped(bras[base + ((first + r * THREADS) ^ x)], signs, r) * ket[r];
        keep_partial(partials, size, count + 1, k, sum);
    }
}

// A warp for each point and row. Sets sums[point, first + row] from partials[point, row, length].
extern "C" __global__ void add_up(
    const double* __restrict__ partials, Index count, Index row_count, Index length, double* sums,
    Index width, Index first) {
    const Index at = Index(blockIdx.x) * WARPS + threadIdx.x / WARP;
    if (at >= count) return;
    double sum = 0;
#pragma unroll 8
    for (Index k = threadIdx.x % WARP; k < length; k += WARP) sum += partials[at * length + k];
    sum = warp_sum(sum);
    if (threadIdx.x % WARP == 0) sums[at / row_count * width + first + at % row_count] = sum;
}

// A thread for each point and column. The turns that a column drives are listed in `uses`, from
// starts[column] on. A turn's scale is half the rate at which its gate's angle moves.
extern "C" __global__ void apply_chain_rule(
    double* derivatives, Index count, Index column_count, const Index* starts, const Index* uses,
    const double* angles, const double* by_turn, Index turn_count) {
    const Index at = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (at >= count) return;
    const Index point = at / column_count, column = at % column_count;
    double sum = 0;
    for (Index k = starts[column]; k < starts[column + 1]; k++)
        sum += 2 * angles[2 * uses[k] + 1] * by_turn[point * turn_count + uses[k]];
    derivatives[at] = sum;
}
