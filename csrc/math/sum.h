/* Sums whose error does not grow with their length. */
#pragma once

typedef struct {
    vec high, low;
} running_sum;

/* Knuth's two-sum: `low` collects exactly what each addition to `high` rounds away. */
INLINE void sum_add(running_sum *sum, vec term) {
    vec high = sum->high + term, taken = high - sum->high;
    sum->low += (sum->high - (high - taken)) + (term - taken);
    sum->high = high;
}

/* An infinite term leaves NaN in `low`, where it must not spoil the result. */
INLINE vec sum_value(running_sum sum) {
    return v_select(v_either_nan(sum.low, sum.low), sum.high, sum.high + sum.low);
}

/* The dot product of two arrays of doubles, in a fixed order that vectorises. */
static inline double dot_doubles(const double *a, const double *b, ptrdiff_t count) {
    enum { WAYS = 16 };
    double ways[WAYS] = {0}, sum = 0;
    ptrdiff_t i = 0;
    for (; i + WAYS <= count; i += WAYS)
        for (int way = 0; way < WAYS; way++) ways[way] += a[i + way] * b[i + way];
    if (i)
        for (int way = 0; way < WAYS; way++) sum += ways[way];
    for (; i < count; i++) sum += a[i] * b[i];
    return sum;
}
