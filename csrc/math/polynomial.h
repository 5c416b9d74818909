#pragma once
#include "coefficients.h"

#define POLYNOMIAL(coefficients, x) horner(coefficients, sizeof coefficients / sizeof(real), x)

INLINE vec horner(const real *coefficients, int count, vec x) {
    vec sum = v_splat(coefficients[count - 1]);
    UNROLLED (int i = count - 2; i >= 0; i--) sum = v_fma(sum, x, v_splat(coefficients[i]));
    return sum;
}
