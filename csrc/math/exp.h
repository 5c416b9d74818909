/* exp and expm1. All of these pass NaN through. */
#pragma once
#include "polynomial.h"

/* exp(x) = mantissa * 2^exponent. Callers move the exponent before they join the two, and so never
 * round a shifted argument. */
typedef struct {
    vec mantissa, exponent;
} exp_parts;

/* Gives r and n, where x = n ln 2 + r and |r| <= ln(2) / 2. Needs |x| < 700 in float32. */
INLINE vec reduce_by_ln2(vec x, vec *n) {
    *n = v_fma(x, v_splat(LOG2_E), v_splat(ROUNDER)) - ROUNDER;
    return v_fma(*n, v_splat(-LN2_LOW), v_fma(*n, v_splat(-LN2_HIGH), x));
}

/* The mantissa lies in [0.7, 1.42], and is within 1 ULP (1.3 without FMA). */
INLINE exp_parts exp_split(vec x) {
    vec n, r = reduce_by_ln2(x, &n);
    return (exp_parts){v_fma(v_fma(POLYNOMIAL(EXPM1_TAIL, r), r, V_ONE), r, V_ONE), n};
}

/* Below this, exp(x) times the largest finite number is still 0. */
#define EXP_FLOOR BY_PRECISION(-200, -1480)

INLINE exp_parts exp_split_nonpositive(vec x) { return exp_split(v_max(v_splat(EXP_FLOOR), x)); }

INLINE vec exp_join(exp_parts e) { return v_scale(e.mantissa, e.exponent); }

INLINE vec exp_nonpositive(vec x) { return exp_join(exp_split_nonpositive(x)); }

/* For 0 <= x <= 80. Within 2 ULP. */
INLINE vec expm1_nonnegative(vec x) {
    vec n, r = reduce_by_ln2(x, &n);
    vec power = v_scale(V_ONE, n);
    return v_fma(v_fma(r * r, POLYNOMIAL(EXPM1_TAIL, r), r), power, power - 1);
}
