/* AVX2 with FMA and F16C. */
#include "compiler.h"
#include <immintrin.h>
#define V_HAS_TARGET
#define V_BYTES 32
#define V_REGISTERS 16
TARGET_BEGIN("avx2,fma,f16c")
#include "types.h"

#define OP(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)

INLINE vec v_fma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }

INLINE void v_exchange(vec *a, vec *b, int lanes) {
    __m256 x = (__m256)*a, y = (__m256)*b;
    if (lanes * sizeof(real) == 16) {
        *a = (vec)_mm256_permute2f128_ps(x, y, 0x20);
        *b = (vec)_mm256_permute2f128_ps(x, y, 0x31);
    } else if (lanes * sizeof(real) == 8) {
        *a = (vec)_mm256_shuffle_ps(x, y, 0x44);
        *b = (vec)_mm256_shuffle_ps(x, y, 0xee);
    } else {
        *a = (vec)_mm256_blend_ps(x, _mm256_moveldup_ps(y), 0xaa);
        *b = (vec)_mm256_blend_ps(_mm256_movehdup_ps(x), y, 0xaa);
    }
}

#define V_HAS_MAX
INLINE vec v_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec v_min(vec a, vec b) { return OP(min)(a, b); }

#define V_HAS_STREAM
INLINE void v_stream(real *to, vec v) { OP(stream)(to, v); }
INLINE void v_end_stream(void) { _mm_sfence(); }

#define V_HAS_PARTS
INLINE __m256i first_lanes(int count) {
    const ivec index = BY_PRECISION(((ivec){0, 1, 2, 3, 4, 5, 6, 7}), ((ivec){0, 1, 2, 3}));
    return (__m256i)(index < count);
}
INLINE vec v_load_part(const real *from, int count, vec fill) {
    return OP(blendv)(fill, OP(maskload)(from, first_lanes(count)), (vec)first_lanes(count));
}
INLINE void v_store_part(real *to, int count, vec v) { OP(maskstore)(to, first_lanes(count), v); }

#if FA_BITS == 32
#define V_HAS_HALF
INLINE vec v_load_half(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
INLINE void v_store_half(void *to, vec v) { _mm_storeu_si128(to, _mm256_cvtps_ph(v, 0)); }
#endif

#include "vector.h"
