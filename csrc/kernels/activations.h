/* The element-wise formulas. Activation NAME is NAME(x), and NAME_backward(x, dy) = dy NAME'(x). */
#pragma once
#include "../math/exp.h"
#include "../math/log1p.h"

INLINE vec keeping_nan(vec result, vec x, vec dy) {
    return v_select(v_either_nan(x, dy), V_NAN, result);
}

INLINE vec relu(vec x) { return v_max(V_ZERO, x); }

INLINE vec relu_backward(vec x, vec dy) {
    return keeping_nan(v_select(v_less(V_ZERO, x), dy, V_ZERO), x, dy);
}

INLINE vec hard_tanh(vec x) { return v_min(V_ONE, v_max(-V_ONE, x)); }

INLINE vec hard_tanh_backward(vec x, vec dy) {
    return keeping_nan(v_select(v_less(v_abs(x), V_ONE), dy, V_ZERO), x, dy);
}

/* dy * factor * 2^exponent at the argument `decay` <= 0. The power of two is applied in two steps,
 * because a large dy can lift a slope that would underflow by itself. */
INLINE vec times_slope(vec dy, vec factor, vec exponent, vec decay) {
    vec first = v_max(exponent, v_splat(6 - EXPONENT_BIAS));
    vec slope = v_select(v_equal(decay, -V_INF), V_ZERO, v_scale(factor, first));
    return v_scale_far(slope * dy, exponent - first);
}

/* dy * height * e / (1 + e)^2, where e = exp(decay). */
INLINE vec times_bell(vec dy, vec decay, real height) {
    exp_parts parts = exp_split(decay);
    vec e = exp_join(parts);
    return times_slope(dy, parts.mantissa * height / v_fma(e, e + 2, V_ONE), parts.exponent, decay);
}

INLINE vec sigmoid(vec x) {
    vec e = exp_bounded(v_negative_abs(x));
    return v_select(v_less(x, V_ZERO), e, V_ONE) / (e + 1);
}

INLINE vec sigmoid_backward(vec x, vec dy) { return times_bell(dy, v_negative_abs(x), 1); }

/* Named apart from the C library's tanh. */
#define tanh hyperbolic_tangent
INLINE vec tanh(vec x) {
    vec size = v_min(v_splat(20), v_abs(x)), grown = expm1_for_tanh(size + size);
    return v_with_sign_of(grown / (grown + 2), x);
}

INLINE vec tanh_backward(vec x, vec dy) { return times_bell(dy, v_negative_abs(x) * 2, 4); }

INLINE vec softplus(vec x) { return relu(x) + log1p_fraction(exp_bounded(v_negative_abs(x))); }

INLINE vec softplus_backward(vec x, vec dy) {
    exp_parts parts = exp_split(v_negative_abs(x));
    vmask negative = v_less(x, V_ZERO);
    return times_slope(dy, v_select(negative, parts.mantissa, V_ONE) / (exp_join(parts) + 1),
                       v_select(negative, parts.exponent, V_ZERO), x);
}

INLINE vec log_sigmoid(vec x) { return -softplus(-x); }

INLINE vec log_sigmoid_backward(vec x, vec dy) { return softplus_backward(-x, dy); }
