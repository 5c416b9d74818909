/* Stands in for the compiler's header, so that the AVX-512 back end runs on any CPU: SIMDe, plus
 * the few intrinsics that SIMDe 0.7 lacks. */
#pragma once
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

#undef TARGET_BEGIN
#undef TARGET_END
#define TARGET_BEGIN(features)
#define TARGET_END

#define __mmask8 simde__mmask8
#define __mmask16 simde__mmask16

#define MASKED_ACCESS(suffix, V, T)                                                                \
    static inline V emulated_load_##suffix(V v, unsigned mask, const T *from) {                    \
        for (unsigned i = 0; i < 64 / sizeof(T); i++)                                              \
            if (mask >> i & 1) v[i] = from[i];                                                     \
        return v;                                                                                  \
    }                                                                                              \
    static inline void emulated_store_##suffix(T *to, unsigned mask, V v) {                        \
        for (unsigned i = 0; i < 64 / sizeof(T); i++)                                              \
            if (mask >> i & 1) to[i] = v[i];                                                       \
    }
MASKED_ACCESS(ps, __m512, float)
MASKED_ACCESS(pd, __m512d, double)

static inline __m512 emulated_shuffle_quarters(__m512 a, __m512 b, int choice) {
    __m512 v = a;
    for (int i = 0; i < 16; i++) v[i] = (i < 8 ? a : b)[(choice >> i / 4 * 2 & 3) * 4 + i % 4];
    return v;
}

static inline __m512 emulated_duplicate(__m512 v, unsigned mask, __m512 from, int odd) {
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1) v[i] = from[(i & ~1) + odd];
    return v;
}

static inline __m512 emulated_from_halves(__m256i halves) {
    union {
        __m256i all;
        __m128i part[2];
    } in = {halves};
    union {
        __m256 part[2];
        __m512 all;
    } out = {{simde_mm256_cvtph_ps(in.part[0]), simde_mm256_cvtph_ps(in.part[1])}};
    return out.all;
}

static inline __m256i emulated_to_halves(__m512 v) {
    union {
        __m512 all;
        __m256 part[2];
    } in = {v};
    union {
        __m128i part[2];
        __m256i all;
    } out = {{simde_mm256_cvtps_ph(in.part[0], 0), simde_mm256_cvtps_ph(in.part[1], 0)}};
    return out.all;
}

/* SIMDe's scalef multiplies by a power of two that can underflow before the product would. */
#define SCALE(suffix, V, T, ldexp)                                                                 \
    static inline V emulated_scale_##suffix(V v, V n) {                                            \
        for (unsigned i = 0; i < 64 / sizeof(T); i++)                                              \
            v[i] = n[i] == n[i] ? ldexp(v[i], (int)n[i]) : n[i];                                   \
        return v;                                                                                  \
    }
SCALE(ps, __m512, float, __builtin_ldexpf)
SCALE(pd, __m512d, double, __builtin_ldexp)

#undef _mm512_scalef_ps
#undef _mm512_scalef_pd
#define _mm512_scalef_ps emulated_scale_ps
#define _mm512_scalef_pd emulated_scale_pd

/* SIMDe's fmadd rounds twice, and the table-driven exp needs the real thing. */
#define FUSED(suffix, V, T, fma)                                                                   \
    static inline V emulated_fma_##suffix(V a, V b, V c) {                                         \
        for (unsigned i = 0; i < 64 / sizeof(T); i++) c[i] = fma(a[i], b[i], c[i]);                \
        return c;                                                                                  \
    }
FUSED(ps, __m512, float, __builtin_fmaf)
FUSED(pd, __m512d, double, __builtin_fma)

#undef _mm512_fmadd_ps
#undef _mm512_fmadd_pd
#define _mm512_fmadd_ps emulated_fma_ps
#define _mm512_fmadd_pd emulated_fma_pd

#define _mm512_stream_ps _mm512_storeu_ps
#define _mm512_stream_pd _mm512_storeu_pd
#define _mm512_mask_loadu_ps emulated_load_ps
#define _mm512_mask_loadu_pd emulated_load_pd
#define _mm512_mask_storeu_ps emulated_store_ps
#define _mm512_mask_storeu_pd emulated_store_pd
#define _mm512_shuffle_f32x4 emulated_shuffle_quarters
#define _mm512_mask_shuffle_f32x4(v, mask, a, b, choice)                                           \
    _mm512_mask_blend_ps(mask, v, emulated_shuffle_quarters(a, b, choice))
#define _mm512_mask_moveldup_ps(v, mask, from) emulated_duplicate(v, mask, from, 0)
#define _mm512_mask_movehdup_ps(v, mask, from) emulated_duplicate(v, mask, from, 1)
#define _mm512_cvtph_ps emulated_from_halves
#define _mm512_cvtps_ph(v, rounding) emulated_to_halves(v)
