// What CUDA C++ compiles to, with no library.
#include "check.cuh"

constexpr unsigned ALL = ~0u;

__device__ __noinline__ int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

struct mixed {
    char tag;
    double weight;
    short parts[5];
};

__device__ __noinline__ mixed doubled(mixed value, int part)
{
    value.weight *= 2;
    value.parts[part] *= 2;
    return value;
}

KERNEL(calls_recurse_and_pass_structs)
{
    const int known[] = {0, 1, 1, 2, 3, 5, 8, 13};
    CHECK(fibonacci(THREAD % 8) == known[THREAD % 8]);
    mixed given = {(char)-THREAD, THREAD + 0.5, {1, 2, 3, 4, 5}}, got = doubled(given, THREAD % 5);
    CHECK(got.tag == (char)-THREAD && got.weight == 2 * THREAD + 1);
    CHECK(got.parts[THREAD % 5] == 2 * given.parts[THREAD % 5]);
}

__device__ int twice(int x)
{
    return 2 * x;
}

__device__ int square(int x)
{
    return x * x;
}

__device__ int (*functions[])(int) = {twice, square};

struct shape {
    __device__ virtual int sides() const = 0;
};

template <int SIDES> struct polygon : shape {
    __device__ int sides() const override { return SIDES; }
};

KERNEL(function_pointers_and_virtual_calls_diverge)
{
    CHECK(functions[THREAD % 2](THREAD) == (THREAD % 2 ? THREAD * THREAD : 2 * THREAD));
    polygon<3> triangle;
    polygon<4> rectangle;
    const shape *chosen = opaque(THREAD % 3 ? (const shape *)&triangle : &rectangle);
    CHECK(chosen->sides() == (THREAD % 3 ? 3 : 4));
}

KERNEL(branch_tables_and_uneven_loops_join_again)
{
    int picked;
    asm("{ table: .branchtargets first, second, third; brx.idx %1, table;\n"
        "first: mov.s32 %0, 10; bra done; second: mov.s32 %0, 20; bra done; third: mov.s32 %0, 30; done: }"
        : "=r"(picked)
        : "r"(THREAD % 3));
    CHECK(picked == 10 + THREAD % 3 * 10);
    int sum = 0;
    for (int i = 0; i <= THREAD; i++)
        sum += opaque(i);
    CHECK(__shfl_xor_sync(ALL, sum, 1) == (THREAD ^ 1) * ((THREAD ^ 1) + 1) / 2);
}

__constant__ short primes[] = {2, 3, 5, 7};
__device__ double weights[3] = {0.5, -1.25};
__device__ const char *words[] = {"zero", "one" + 1};
__device__ double *last_weight = &weights[2];

KERNEL(module_variables_start_as_written)
{
    CHECK(primes[THREAD % 4] == 2 * (THREAD % 4) + 1 + (THREAD % 4 == 0));
    CHECK(weights[1] == -1.25 && *last_weight == 0 && last_weight - weights == 2);
    CHECK(words[THREAD % 2][0] == (THREAD % 2 ? 'n' : 'z'));
    CHECK(*opaque(&primes[3]) == 7 && __isConstant(opaque(&primes[3])));
}

__device__ __noinline__ void increment(int *value)
{
    ++*value;
}

KERNEL(generic_addresses_reach_every_space)
{
    __shared__ int shared[THREADS];
    extern __shared__ int dynamic[];
    int local[4] = {0, 1, 2, 3};
    int *places[] = {&shared[THREAD], &dynamic[THREAD], &local[THREAD % 4], &out->scratch[GLOBAL_THREAD]};
    for (int i = 0; i < opaque(4); i++) {
        int *place = places[(THREAD + i) % 4], space = (THREAD + i) % 4;
        *place = 10 * space;
        increment(place);
        CHECK(!!__isShared(place) == (space < 2) && !!__isLocal(place) == (space == 2) &&
              !!__isGlobal(place) == (space == 3));
    }
    CHECK(shared[THREAD] == 1 && dynamic[THREAD] == 11 && local[THREAD % 4] == 21 && *places[3] == 31);
    CHECK(__cvta_shared_to_generic(opaque(__cvta_generic_to_shared(opaque(places[1])))) == places[1]);
}

KERNEL(hints_and_orderings_change_no_value)
{
    int *own = &out->scratch[2 * GLOBAL_THREAD], got[4];
    __stcs((int2 *)own, make_int2(THREAD, 7));
    __threadfence();
    CHECK(__ldcg(own) == THREAD && __ldcv(own + 1) == 7 && __ldlu(own) == THREAD);
    asm volatile("st.release.gpu.s32 [%1], 9; fence.acq_rel.sys; prefetch.L2 [%1]; ld.acquire.gpu.s32 %0, [%1];"
                 : "=r"(got[0])
                 : "l"(own)
                 : "memory");
    asm volatile("ldu.s32 %0, [%1];" : "=r"(got[1]) : "l"(&out->scratch[1021]));
    asm("{ .reg .b8 a, b, c, d; mov.b32 {a, b, c, d}, %1; mov.b32 %0, {d, c, b, a}; }"
        : "=r"(got[2])
        : "r"(0x01020300 + THREAD));
    CHECK(got[0] == 9 && got[1] == 0 && got[2] == 0x030201 + (THREAD << 24));
}

#define SPECIAL(name)                                          \
    [] {                                                       \
        unsigned value;                                        \
        asm volatile("mov.u32 %0, %" #name ";" : "=r"(value)); \
        return value;                                          \
    }()

KERNEL(special_registers_describe_the_thread)
{
    unsigned own = 1u << LANE;
    CHECK(SPECIAL(laneid) == LANE && SPECIAL(lanemask_eq) == own && warpSize == 32);
    CHECK(SPECIAL(lanemask_lt) == own - 1 && SPECIAL(lanemask_le) == 2 * own - 1);
    CHECK(SPECIAL(lanemask_ge) == ~(own - 1) && SPECIAL(lanemask_gt) == ~(2 * own - 1));
    CHECK(SPECIAL(warpid) < SPECIAL(nwarpid) && SPECIAL(smid) < SPECIAL(nsmid));
    CHECK(SPECIAL(dynamic_smem_size) == 4 * THREADS && SPECIAL(total_smem_size) >= 4 * THREADS);
    CHECK(blockDim.x == THREADS && blockDim.y * blockDim.z == 1 && threadIdx.y + threadIdx.z == 0);
    CHECK(gridDim.x == BLOCKS && gridDim.y * gridDim.z == 1 && blockIdx.y + blockIdx.z == 0);
    long long start = clock64();
    for (unsigned then = SPECIAL(globaltimer_lo); SPECIAL(globaltimer_lo) == then;)
        __nanosleep(100);
    CHECK(clock64() > start);
}

KERNEL(barriers_order_and_count)
{
    __shared__ int values[THREADS];
    values[THREAD] = GLOBAL_THREAD;
    __syncthreads();
    CHECK(values[THREADS - 1 - THREAD] + GLOBAL_THREAD == (2 * (int)blockIdx.x + 1) * THREADS - 1);
    CHECK(__syncthreads_count(THREAD % 3 == 0) == THREADS / 3);
    CHECK(__syncthreads_or(THREAD == 70));
    CHECK(!__syncthreads_and(THREAD != 70));
    if (THREAD >= 64)
        asm volatile("exit;");
    CHECK(__syncthreads_count(1) >= 64);
}

KERNEL(named_barriers_pair_warps)
{
    __shared__ volatile int message[32];
    if (THREAD >= 64) {
        message[LANE] = 3 * LANE;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else if (THREAD < 32) {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        CHECK(message[LANE] == 3 * LANE);
    }
    int odd = 32;
    if (THREAD < 64)
        asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; bar.red.popc.u32 %0, 2, 64, p; }"
                     : "=r"(odd)
                     : "r"(THREAD % 2));
    CHECK(odd == 32);
}

KERNEL(a_warp_counts_each_time_that_it_arrives)
{
    __shared__ volatile int message[THREADS];
    asm volatile("bar.arrive 1, 192;" ::: "memory");
    message[THREAD] = THREAD;
    asm volatile("bar.sync 1, 192;" ::: "memory");
    CHECK(message[THREADS - 1 - THREAD] == THREADS - 1 - THREAD);
}

KERNEL(parts_of_a_warp_meet_apart)
{
    unsigned half = LANE < 16 ? 0xFFFFu : 0xFFFF0000u;
    CHECK(__ballot_sync(half, LANE % 2) == (half & 0xAAAAAAAAu));
    int got;
    if (LANE % 2)
        got = __shfl_xor_sync(ALL, opaque(100 + LANE), 1);
    else
        got = 1000 + __shfl_xor_sync(ALL, LANE, 1);
    CHECK(got == (LANE % 2 ? LANE - 1 : 1101 + LANE));
    __syncwarp();
    if (LANE >= 20)
        return;
    CHECK(__match_any_sync(0xFFFFF, LANE / 4) == 0xFu << LANE / 4 * 4);
}

KERNEL(a_lock_is_shared_within_a_warp)
{
    __shared__ int lock;
    __shared__ volatile int total;
    if (THREAD == 0)
        lock = total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1) != 0)
        continue;
    total = total + THREAD;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    CHECK(total == THREADS * (THREADS - 1) / 2);
}

KERNEL(a_block_may_wait_for_a_later_one)
{
    volatile int *turn = out->scratch;
    if (THREAD == 0) {
        while (*turn != BLOCKS - 1 - (int)blockIdx.x)
            continue;
        CHECK(atomicAdd(out->scratch, 1) == BLOCKS - 1 - (int)blockIdx.x);
    }
}

KERNEL(threads_allocate_and_free)
{
    int *values = new int[THREAD + 1];
    for (int i = 0; i <= THREAD; i++)
        values[i] = i;
    CHECK(opaque(values)[THREAD / 2] == THREAD / 2 && (size_t)values % 16 == 0);
    delete[] values;
    CHECK(!opaque(malloc(opaque((size_t)1 << 32))));
}

KERNEL(wide_integers_carry_through_division)
{
    __int128 divisor = opaque(((__int128)(THREAD + 1) << 66) + 12345), quotient = 1000003LL * (THREAD - 40);
    __int128 left = quotient < 0 ? -divisor / 3 : divisor / 3, dividend = opaque(quotient * divisor + left);
    CHECK(dividend / divisor == quotient && dividend % divisor == left);
}

template <class T> __device__ bool near(T value, T expected)
{
    return fabs(value - expected) <= (sizeof(T) == 4 ? 2e-6 : 4e-15) * fabs(expected);
}

template <class T> __device__ void check_mathematics(verdict *out)
{
    T x = opaque<T>(0.75), large = opaque<T>(1048576);
    CHECK(near<T>(sin(x), 0.6816387600233341) && near<T>(cos(large), 0.943808393901312));
    CHECK(near<T>(sin(large * large), -0.40570501153282873) && near<T>(atan2(x, -x), 2.356194490192345));
    CHECK(near<T>(exp(x), 2.117000016612675) && near<T>(log(x), -0.2876820724517809));
    CHECK(near<T>(pow(x, 3 * x), 0.5234652332449310) && near<T>(tanh(x), 0.6351489523872873));
    CHECK(near<T>(erf(x), 0.7111556336535151) && near<T>(tgamma(x), 1.2254167024651776));
    CHECK(near<T>(rsqrt(x), 1.1547005383792517) && near<T>(cbrt(x), 0.9085602964160698));
    CHECK(fmod(large, x) == 0.25 && round(2 * x + 1) == 3 && rint(2 * x + 1) == 2 && isnan(sqrt(-x)));
}

KERNEL(the_maths_library_is_accurate)
{
    check_mathematics<float>(out);
    check_mathematics<double>(out);
}
