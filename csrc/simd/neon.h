/* AArch64 Advanced SIMD. */
#include "compiler.h"
#include <arm_neon.h>
#define V_BYTES 16
#define V_REGISTERS 32
#include "types.h"

#define NATIVE(v) ((BY_PRECISION(float32x4_t, float64x2_t))(v))

INLINE vec v_fma(vec a, vec b, vec c) {
    return (vec)BY_PRECISION(vfmaq_f32, vfmaq_f64)(NATIVE(c), NATIVE(a), NATIVE(b));
}

INLINE void v_exchange(vec *a, vec *b, int lanes) {
    vec x = *a, y = *b;
    if (lanes * sizeof(real) == 8) {
        *a = (vec)vtrn1q_f64((float64x2_t)x, (float64x2_t)y);
        *b = (vec)vtrn2q_f64((float64x2_t)x, (float64x2_t)y);
    } else {
        *a = (vec)vtrn1q_f32((float32x4_t)x, (float32x4_t)y);
        *b = (vec)vtrn2q_f32((float32x4_t)x, (float32x4_t)y);
    }
}

#if FA_BITS == 32
#define V_HAS_HALF
INLINE vec v_load_half(const void *from) {
    return (vec)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
}
INLINE void v_store_half(void *to, vec v) {
    vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(NATIVE(v))));
}
#endif

#include "vector.h"
