/* Picks a back end once, and routes each call to it. */
#include "backend.h"
#include "float_mode.h"
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool runs_portable(void) { return true; }

#if defined(__x86_64__)
#include <cpuid.h>

/* The CPU must have the instructions, and the operating system must save their registers. */
static bool x86_supports(unsigned leaf7_features, unsigned saved_state) {
    const unsigned leaf1_features = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & leaf1_features) != leaf1_features) return false;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & saved_state) != saved_state) return false;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & leaf7_features) == leaf7_features;
}

static bool runs_avx2(void) { return x86_supports(bit_AVX2, 0x06); }
static bool runs_avx512(void) {
    return x86_supports(bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL, 0xe6);
}
#elif defined(__aarch64__)
static bool runs_neon(void) { return true; }
#endif

typedef struct {
    const char *name;
    bool (*runs)(void);
    const fa_kernels *by_precision[2];
} backend;

#define ENTRY(name) {#name, runs_##name, {&fa_##name##_f32, &fa_##name##_f64}},
static const backend backends[] = {FA_BACKENDS(ENTRY){NULL, NULL, {NULL, NULL}}};

static const backend *choose(void) {
    const char *wanted = getenv("FASTACT_BACKEND");
    const backend *candidate = backends;
    for (; candidate->name; candidate++)
        if ((!wanted || !*wanted || !strcmp(wanted, candidate->name)) && candidate->runs()) break;
    return candidate;
}

static const backend *active(void) {
    static const backend *_Atomic chosen;
    if (!chosen) chosen = choose();
    return chosen;
}

const char *fa_backend(void) { return active()->name; }

#define ROUTE(kernel)                                                                              \
    fa_status fa_##kernel(const fa_##kernel##_args *args) {                                        \
        const backend *target = active();                                                          \
        if (!target->name || (unsigned)args->precision > FA_F64) return FA_BAD_ARGUMENT;           \
        float_mode caller = float_mode_enter();                                                    \
        fa_status status = target->by_precision[args->precision]->kernel(args);                    \
        float_mode_leave(caller);                                                                  \
        return status;                                                                             \
    }
FA_KERNELS(ROUTE)
FA_TRAINING_KERNELS(ROUTE)

#define ADDRESS(kernel) .kernel = fa_##kernel,
const fa_api fa_api_table = {.abi_version = FA_ABI_VERSION,
                             .free = fa_free,
                             .backend = fa_backend,
                             .get_num_threads = fa_get_num_threads,
                             .set_num_threads = fa_set_num_threads,
                             FA_KERNELS(ADDRESS)};
const fa_training_api fa_training_table = {FA_TRAINING_KERNELS(ADDRESS)};
