/* exp and expm1. All of these pass NaN through. */
#pragma once
#include "polynomial.h"

/* Gives r, where x = n ln 2 + r. Needs |x| < 700 in float32. */
INLINE vec less_ln2_times(vec x, vec n) {
    return v_fma(n, v_splat(-LN2_LOW), v_fma(n, v_splat(-LN2_HIGH), x));
}

INLINE vec nearest_exponent(vec x) { return v_fma(x, v_splat(LOG2_E), v_splat(ROUNDER)) - ROUNDER; }

/* For |r| <= ln(2) / 2. Within 1 ULP, or 1.3 without FMA. */
INLINE vec exp_reduced(vec r) {
    return v_fma(v_fma(POLYNOMIAL(EXPM1_TAIL, r), r, V_ONE), r, V_ONE);
}

/* With a table of 2^(j/16), n goes in sixteenths and the polynomial is half as long. */
#ifdef V_HAS_LOOKUP
#define STEP_BITS 4
#else
#define STEP_BITS 0
#endif

/* The constants of exp(x) / 2^shift. Scaling the result never rounds, as shifting x would. */
typedef struct {
    vec rounder; /* leaves the result's biased exponent in the low bits of a sum */
    vec floor;   /* the x at which that is 0, and so is the result */
} exp_scaling;

INLINE exp_scaling scaling_down_by(vec shift) {
    return (exp_scaling){(ROUNDER / (1 << STEP_BITS) + EXPONENT_BIAS) - shift,
                         (shift - EXPONENT_BIAS) * (LN2_HIGH + LN2_LOW)};
}

/* The result must not overflow. Within 1.1 ULP, or 1.3 without FMA. */
INLINE vec exp_scaled(vec x, exp_scaling scaling) {
    x = v_max(scaling.floor, x);
    vec sum = v_fma(x, v_splat(LOG2_E), scaling.rounder);
    vec r = less_ln2_times(x, sum - scaling.rounder);
    uvec exponent = (uvec)sum << (MANTISSA_BITS - STEP_BITS);
#ifdef V_HAS_LOOKUP
    vec power = (vec)(exponent + v_lookup(POWER_FRACTIONS, (uvec)sum));
    return v_fma(v_fma(r * r, POLYNOMIAL(NEAR_EXPM1_TAIL, r), r), power, power);
#else
    return exp_reduced(r) * (vec)exponent;
#endif
}

/* For x <= LARGEST_EXP_ARGUMENT. */
#define LARGEST_EXP_ARGUMENT BY_PRECISION(88, 709)
INLINE vec exp_bounded(vec x) { return exp_scaled(x, scaling_down_by(V_ZERO)); }

/* exp(x) = mantissa * 2^exponent, for results that matter far below the least normal number. */
typedef struct {
    vec mantissa, exponent;
} exp_parts;

/* For x <= 0. Past the clamp, exp(x) times the largest finite number is still 0. */
INLINE exp_parts exp_split(vec x) {
    x = v_max(v_splat(BY_PRECISION(-200, -1480)), x);
    vec n = nearest_exponent(x);
    return (exp_parts){exp_reduced(less_ln2_times(x, n)), n};
}

INLINE vec exp_join(exp_parts e) { return v_scale(e.mantissa, e.exponent); }

/* For tanh, with 0 <= x <= 80. Within 2 ULP up to x = 1. It reduces by ln 2 in one step, so past
 * that its error grows in step with x, while tanh's use of it shrinks exponentially. */
INLINE vec expm1_for_tanh(vec x) {
    const vec rounder = v_splat(ROUNDER + EXPONENT_BIAS);
    vec sum = v_fma(x, v_splat(LOG2_E), rounder), power = (vec)((uvec)sum << MANTISSA_BITS);
    vec r = v_fma(sum - rounder, v_splat(-LN2_HIGH - LN2_LOW), x);
    return v_fma(v_fma(r * r, POLYNOMIAL(EXPM1_TAIL, r), r), power, power - 1);
}
