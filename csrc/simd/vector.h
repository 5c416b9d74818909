/* Vector operations common to all instruction sets. An instruction set's header defines
 *
 *   v_fma(a, b, c)           a * b + c, fused where the CPU can
 *   v_exchange(&a, &b, n)    swaps a's odd groups of n lanes with b's even ones
 *
 * and any group below that it does better, announced by its V_HAS_ macro. */
#pragma once

#define V_INF v_splat(__builtin_inf())
#define V_NAN v_splat(__builtin_nan(""))
#define V_ZERO ((vec){0})
#define V_ONE v_splat(1)
/* Adding this rounds to an integer, and leaves that integer in the low bits. */
#define ROUNDER BY_PRECISION(0x1.8p23f, 0x1.8p52)

INLINE vec v_splat(real x) { return x - V_ZERO; }

typedef vec unaligned_vec __attribute__((aligned(1), may_alias));
INLINE vec v_load(const real *from) { return *(const unaligned_vec *)from; }
INLINE void v_store(real *to, vec v) { *(unaligned_vec *)to = v; }

INLINE vec v_lane_index(void) {
    static const real index[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return v_load(index);
}

INLINE vec v_abs(vec v) { return (vec)((ivec)v & ~(ivec)v_splat(-0.0)); }
INLINE vec v_negative_abs(vec v) { return (vec)((ivec)v | (ivec)v_splat(-0.0)); }
INLINE vec v_with_sign_of(vec magnitude, vec v) {
    return (vec)((ivec)magnitude | ((ivec)v & (ivec)v_splat(-0.0)));
}

#ifndef V_HAS_MASKS
typedef ivec vmask;
INLINE vmask v_less(vec a, vec b) { return (vmask)(a < b); }
INLINE vmask v_equal(vec a, vec b) { return (vmask)(a == b); }
INLINE vmask v_either_nan(vec a, vec b) { return (vmask)(a != a) | (vmask)(b != b); }
INLINE vec v_select(vmask mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}
#endif

/* Both give b if either is NaN, so the order of the arguments keeps or drops a NaN. */
#ifndef V_HAS_MAX
INLINE vec v_max(vec a, vec b) { return v_select(v_less(b, a), a, b); }
INLINE vec v_min(vec a, vec b) { return v_select(v_less(a, b), a, b); }
#endif

/* These touch the first `count` entries alone, and `count` may be 0 or LANES. */
#ifndef V_HAS_PARTS
INLINE vec v_load_part(const real *from, int count, vec fill) {
    UNROLLED (int i = 0; i < LANES; i++)
        if (i < count) fill[i] = from[i];
    return fill;
}
INLINE void v_store_part(real *to, int count, vec v) {
    UNROLLED (int i = 0; i < LANES; i++)
        if (i < count) to[i] = v[i];
}
#endif

/* An aligned store that may bypass the caches, and the fence that must follow the last one. */
#ifndef V_HAS_STREAM
INLINE void v_stream(real *to, vec v) { v_store(to, v); }
INLINE void v_end_stream(void) {}
#endif

#ifndef V_HAS_SCALE
/* v * 2^n for an integer n <= EXPONENT_BIAS. May give 0 when 2^n is subnormal. */
INLINE vec v_scale(vec v, vec n) {
    vec biased = v_max(n, v_splat(-EXPONENT_BIAS)) + (ROUNDER + EXPONENT_BIAS);
    return v * (vec)((uvec)biased << MANTISSA_BITS);
}
/* v * 2^n for an integer n <= 0, down to twice the least exponent. */
INLINE vec v_scale_far(vec v, vec n) {
    const vec least = v_splat(1 - EXPONENT_BIAS);
    vec first = v_max(n, least);
    return v_scale(v_scale(v, first), v_max(n - first, least));
}
#endif

/* The first `count` lanes. The part functions are skipped when it is known to be all of them. */
INLINE vec v_load_some(const real *from, int count, vec fill) {
    return __builtin_constant_p(count) && count == LANES ? v_load(from)
                                                         : v_load_part(from, count, fill);
}
INLINE void v_store_some(real *to, int count, vec v) {
    if (__builtin_constant_p(count) && count == LANES)
        v_store(to, v);
    else
        v_store_part(to, count, v);
}

INLINE vec v_add(vec a, vec b) { return a + b; }

#define LOG2_LANES (LANES == 16 ? 4 : LANES == 8 ? 3 : LANES == 4 ? 2 : 1)

/* Either order gives the same. Neighbours first is cheaper when only the first inputs matter, and
 * neighbours last when only the first outputs do. */
INLINE void v_transpose(vec v[LANES], bool neighbours_first) {
    UNROLLED (int round = 0; round < LOG2_LANES; round++) {
        int distance = neighbours_first ? 1 << round : LANES / 2 >> round;
        UNROLLED (int i = 0; i < LANES; i++)
            if (!(i & distance)) v_exchange(&v[i], &v[i + distance], distance);
    }
}

/* Lane i of the result is v[i]'s lanes combined, in the same order for every i. Overwrites v. */
INLINE vec v_fold(vec v[LANES], vec (*combine)(vec, vec)) {
    UNROLLED (int level = LOG2_LANES - 1; level >= 0; level--)
        UNROLLED (int i = 0; i < LANES / 2; i++)
            if (i < 1 << level) {
                v_exchange(&v[i], &v[i + (1 << level)], 1 << level);
                v[i] = combine(v[i], v[i + (1 << level)]);
            }
    return v[0];
}

/* All lanes combined, in every lane. */
INLINE vec v_reduce(vec v, vec (*combine)(vec, vec)) {
    UNROLLED (int level = LOG2_LANES - 1; level >= 0; level--) {
        vec other = v;
        v_exchange(&v, &other, 1 << level);
        v = combine(v, other);
    }
    return v;
}
