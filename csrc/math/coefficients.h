/* Written by tools/coefficients.py. Coefficients run from the constant term up.
 *
 *   expm1(r)    = r + r^2 EXPM1_TAIL(r)       for |r| <= ln(2) / 2
 *   expm1(r)    = r + r^2 NEAR_EXPM1_TAIL(r)  for |r| <= ln(2) / 32
 *   2 atanh(s)  = 2 s + s^3 ATANH_TAIL(s^2)   for |s| <= 1 / 3
 *
 * POWER_FRACTIONS[j] is the fraction field of 2^(j/16), less j in that field's top four bits.
 * LN2_HIGH is short enough that its product with any exponent in use is exact without FMA. */
#pragma once
// clang-format off
#if FA_BITS == 32
#define LOG2_E 0x1.715476p+0f
#define LN2_HIGH 0x1.62ep-1f
#define LN2_LOW (0x1.0bfbe8p-15f)
/* Relative error before rounding: 1.4e-08 */
static const real EXPM1_TAIL[] = {
    0x1.fffffep-2f,
    0x1.5554aap-3f,
    0x1.55568p-5f,
    0x1.122dp-7f,
    0x1.6beb24p-10f,
};
#ifdef V_HAS_LOOKUP
/* Relative error before rounding: 1.7e-09 */
static const real NEAR_EXPM1_TAIL[] = {
    0x1.00022ap-1f,
    0x1.55563ep-3f,
};
static const real_bits POWER_FRACTIONS[] = {
    0x0,
    -0x2553d,
    -0x46a3e,
    -0x63c2d,
    -0x7c810,
    -0x90ace,
    -0xa0129,
    -0xaa7c1,
    -0xafb0d,
    -0xaf75c,
    -0xa98d6,
    -0x9db74,
    -0x8bb03,
    -0x73321,
    -0x53f39,
    -0x2da83,
};
#endif
/* Relative error before rounding: 4.6e-09 */
static const real ATANH_TAIL[] = {
    0x1.5555p-1f,
    0x1.99d2acp-2f,
    0x1.1eb2b6p-2f,
    0x1.1f0a58p-2f,
};
#else
#define LOG2_E 0x1.71547652b82fep+0
#define LN2_HIGH 0x1.62e42fefap-1
#define LN2_LOW (0x1.cf79abc9e3b3ap-40)
/* Relative error before rounding: 2.0e-17 */
static const real EXPM1_TAIL[] = {
    0x1.0000000000005p-1,
    0x1.5555555555536p-3,
    0x1.5555555551e97p-5,
    0x1.1111111119a63p-7,
    0x1.6c16c17ffef6p-10,
    0x1.a01a017256a0bp-13,
    0x1.a019a3d28868dp-16,
    0x1.71de8b6d95bd9p-19,
    0x1.28a59fa3ded44p-22,
    0x1.ae6b5ea53cf03p-26,
};
#ifdef V_HAS_LOOKUP
/* Relative error before rounding: 1.2e-17 */
static const real NEAR_EXPM1_TAIL[] = {
    0x1.fffffffffffb4p-2,
    0x1.55555554877f7p-3,
    0x1.5555555922b52p-5,
    0x1.111240aab01a7p-7,
    0x1.6c14bcaee9313p-10,
};
static const real_bits POWER_FRACTIONS[] = {
    0x0,
    -0x4aa7930676f1,
    -0x8d47c382ae85,
    -0xc785918a9dc8,
    -0xf901f5ce48eb,
    -0x12159b3edcbde,
    -0x140252ac9d5d9,
    -0x154f822b7abd7,
    -0x15f619980c433,
    -0x15eeb8c14fe79,
    -0x1531abdd55f25,
    -0x13b6e7d5c0f70,
    -0x1176066a52c53,
    -0xe664227aad64,
    -0xa7e723045b79,
    -0x5b505d5b6f26,
};
#endif
/* Relative error before rounding: 1.3e-18 */
static const real ATANH_TAIL[] = {
    0x1.5555555555534p-1,
    0x1.99999999a0951p-2,
    0x1.249249207c8a3p-2,
    0x1.c71c742418734p-3,
    0x1.745cb2f45e2e7p-3,
    0x1.3b1df1909c31p-3,
    0x1.1066a4da3df77p-3,
    0x1.efe9fac533247p-4,
    0x1.55644ee8fce87p-4,
    0x1.5cbf97de7835fp-3,
};
#endif
