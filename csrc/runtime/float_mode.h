/* Kernels run in one floating-point mode whatever the caller's, and hand the caller's mode and
 * exception flags back untouched. */
#pragma once
#include <stdint.h>

#if defined(__x86_64__)
typedef uint32_t float_mode;

static inline void float_mode_leave(float_mode mode) {
    __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

/* Round to nearest, no traps, and results flushed to zero: a subnormal result costs Intel cores
 * over a hundred cycles. Subnormal inputs still count. */
static inline float_mode float_mode_enter(void) {
    float_mode caller;
    __asm__ volatile("stmxcsr %0" : "=m"(caller));
    float_mode_leave(0x9f80 | (caller & 0x3f));
    return caller;
}

#elif defined(__aarch64__)
typedef struct {
    uint64_t control, status;
} float_mode;

static inline float_mode float_mode_enter(void) {
    float_mode caller;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(caller.control), "=r"(caller.status));
    if (caller.control) __asm__ volatile("msr fpcr, xzr" : : : "memory");
    return caller;
}

static inline void float_mode_leave(float_mode mode) {
    if (mode.control) __asm__ volatile("msr fpcr, %0" : : "r"(mode.control) : "memory");
    __asm__ volatile("msr fpsr, %0" : : "r"(mode.status) : "memory");
}

#else
#include <fenv.h>
typedef fenv_t float_mode;

static inline float_mode float_mode_enter(void) {
    float_mode caller;
    fegetenv(&caller);
    fesetenv(FE_DFL_ENV);
    return caller;
}

static inline void float_mode_leave(float_mode mode) { fesetenv(&mode); }
#endif
