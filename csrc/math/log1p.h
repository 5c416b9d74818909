/* log(1 + x). Both pass NaN through, and are within 2 ULP. */
#pragma once
#include "polynomial.h"

/* For 0 <= x <= 1. With s = x / (2 + x) it is 2 atanh(s), and 2 s = x - x s. In that form the
 * leading term is exact, and the error of s touches only a correction. */
INLINE vec log1p_fraction(vec x) {
    vec s = x / (x + 2), square = s * s;
    return v_fma(s, v_fma(square, POLYNOMIAL(ATANH_TAIL, square), -x), x);
}

/* For 0 <= x < 2^100. Writes 1 + x = 2^n (1 + f) without rounding 1 + x. */
INLINE vec log1p_nonnegative(vec x) {
    uvec power = (uvec)(x + 1) & (uvec)V_INF;
    vec inverse = (vec)((uvec)V_ONE + (uvec)V_ONE - power);
    vec n = (vec)((power >> MANTISSA_BITS) | (uvec)v_splat(ROUNDER)) - (ROUNDER + EXPONENT_BIAS);
    vec fraction = log1p_fraction(v_fma(x, inverse, inverse - 1));
    return v_fma(n, v_splat(LN2_HIGH), v_fma(n, v_splat(LN2_LOW), fraction));
}
