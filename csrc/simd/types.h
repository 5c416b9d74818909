/* The scalar and vector types of one back end, from FA_BITS (32 or 64) and V_BYTES. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if FA_BITS == 32
typedef float real;
typedef int32_t real_bits;
#define BY_PRECISION(single, twice) single
#else
typedef double real;
typedef int64_t real_bits;
#define BY_PRECISION(single, twice) twice
#endif

#define LANES (V_BYTES * 8 / FA_BITS)
#define MANTISSA_BITS BY_PRECISION(23, 52)
#define EXPONENT_BIAS BY_PRECISION(127, 1023)

typedef real vec __attribute__((vector_size(V_BYTES)));
typedef real_bits ivec __attribute__((vector_size(V_BYTES)));
typedef BY_PRECISION(uint32_t, uint64_t) uvec __attribute__((vector_size(V_BYTES)));

#define OUTLINE static __attribute__((noinline))

/* UNROLLED is a loop with constant bounds, unrolled so that arrays of vectors stay in registers.
 * With sanitizers or emulated intrinsics, that and the inlining would take hours to compile. */
#if defined(FA_INSTRUMENTED)
#define INLINE static inline __attribute__((unused))
#define UNROLLED(...) for (__VA_ARGS__)
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(...) _Pragma("unroll") for (__VA_ARGS__)
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(...) _Pragma("GCC unroll 16") for (__VA_ARGS__)
#endif
