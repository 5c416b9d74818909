/* AVX-512 F, DQ, BW and VL. */
#include "compiler.h"
#include <immintrin.h>
#define V_HAS_TARGET
#define V_BYTES 64
#define V_REGISTERS 32
TARGET_BEGIN("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c")
#include "types.h"

#define OP(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#define COMPARE BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)

INLINE vec v_fma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }

INLINE void v_exchange(vec *a, vec *b, int lanes) {
    __m512 x = (__m512)*a, y = (__m512)*b;
    if (lanes * sizeof(real) == 32) {
        *a = (vec)_mm512_shuffle_f32x4(x, y, 0x44);
        *b = (vec)_mm512_shuffle_f32x4(x, y, 0xee);
    } else if (lanes * sizeof(real) == 16) {
        *a = (vec)_mm512_mask_shuffle_f32x4(x, 0xf0f0, y, y, 0xa0);
        *b = (vec)_mm512_mask_shuffle_f32x4(y, 0x0f0f, x, x, 0xf5);
    } else if (lanes * sizeof(real) == 8) {
        *a = (vec)_mm512_shuffle_ps(x, y, 0x44);
        *b = (vec)_mm512_shuffle_ps(x, y, 0xee);
    } else {
        *a = (vec)_mm512_mask_moveldup_ps(x, 0xaaaa, y);
        *b = (vec)_mm512_mask_movehdup_ps(y, 0x5555, x);
    }
}

#define V_HAS_MASKS
typedef BY_PRECISION(__mmask16, __mmask8) vmask;
INLINE vmask v_less(vec a, vec b) { return COMPARE(a, b, _CMP_LT_OQ); }
INLINE vmask v_equal(vec a, vec b) { return COMPARE(a, b, _CMP_EQ_OQ); }
INLINE vmask v_either_nan(vec a, vec b) { return COMPARE(a, b, _CMP_UNORD_Q); }
INLINE vec v_select(vmask mask, vec yes, vec no) { return OP(mask_blend)(mask, no, yes); }

#define V_HAS_MAX
INLINE vec v_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec v_min(vec a, vec b) { return OP(min)(a, b); }

#define V_HAS_PARTS
INLINE vmask first_lanes(int count) { return (vmask)((1u << count) - 1); }
INLINE vec v_load_part(const real *from, int count, vec fill) {
    return OP(mask_loadu)(fill, first_lanes(count), from);
}
INLINE void v_store_part(real *to, int count, vec v) { OP(mask_storeu)(to, first_lanes(count), v); }

#define V_HAS_STREAM
INLINE void v_stream(real *to, vec v) { OP(stream)(to, v); }
INLINE void v_end_stream(void) { _mm_sfence(); }

#define V_HAS_SCALE
INLINE vec v_scale(vec v, vec n) { return OP(scalef)(v, n); }
INLINE vec v_scale_far(vec v, vec n) { return OP(scalef)(v, n); }

/* table[index mod 16] */
#define V_HAS_LOOKUP
INLINE uvec v_lookup(const real_bits *table, uvec index) {
#if FA_BITS == 32
    return (uvec)_mm512_permutexvar_epi32((__m512i)index, _mm512_loadu_si512(table));
#else
    return (uvec)_mm512_permutex2var_epi64(_mm512_loadu_si512(table), (__m512i)index,
                                           _mm512_loadu_si512(table + 8));
#endif
}

#if FA_BITS == 32
#define V_HAS_HALF
INLINE vec v_load_half(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
INLINE void v_store_half(void *to, vec v) { _mm256_storeu_si256(to, _mm512_cvtps_ph(v, 0)); }
#endif

#include "vector.h"
