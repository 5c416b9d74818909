/* The losses of the sigmoid and linear units, for one score and its target. */
#pragma once
#include "../math/exp.h"
#include "../math/log1p.h"

typedef struct {
    vec loss, grad;
    vec refused; /* 1 where the target is out of range, else 0 */
} element_loss;

/* Works from the side that z favours, so that nothing cancels when z is confident and right. */
INLINE element_loss binary_cross_entropy(vec z, vec y) {
    vmask positive = v_less(V_ZERO, z);
    vec e = exp_bounded(v_negative_abs(z)), unlikely = e / (e + 1);
    vec against = v_select(positive, 1 - y, y);
    vec penalty = v_select(v_equal(against, V_ZERO), V_ZERO, against * v_abs(z));
    return (element_loss){penalty + log1p_fraction(e),
                          v_select(positive, against - unlikely, unlikely - against),
                          v_select(v_less(v_min(y, 1 - y), V_ZERO), V_ONE, V_ZERO)};
}

INLINE element_loss squared_error(vec z, vec y) {
    vec error = z - y;
    return (element_loss){error * (real)0.5 * error, error, V_ZERO};
}
