/* What one instruction set provides in one precision. */
#pragma once
#include "../training.h"

typedef struct {
#define MEMBER(name) fa_status (*name)(const fa_##name##_args *args);
    FA_KERNELS(MEMBER)
    FA_TRAINING_KERNELS(MEMBER)
#undef MEMBER
} fa_kernels;

/* This architecture's back ends, best first. */
#if defined(__x86_64__)
#define FA_BACKENDS(X) X(avx512) X(avx2) X(portable)
#elif defined(__aarch64__)
#define FA_BACKENDS(X) X(neon) X(portable)
#else
#define FA_BACKENDS(X) X(portable)
#endif

#define DECLARE(name) extern const fa_kernels fa_##name##_f32, fa_##name##_f64;
FA_BACKENDS(DECLARE)
#undef DECLARE
