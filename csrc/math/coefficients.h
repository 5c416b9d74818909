/* Written by tools/coefficients.py. Coefficients run from the constant term up.
 *
 *   expm1(r)    = r + r^2 EXPM1_TAIL(r)       for |r| <= ln(2) / 2
 *   2 atanh(s)  = 2 s + s^3 ATANH_TAIL(s^2)   for |s| <= 1 / 3
 *
 * LN2_HIGH is short enough that its product with any exponent in use is exact without FMA. */
#pragma once
// clang-format off
#if FA_BITS == 32
#define LOG2_E 0x1.715476p+0f
#define LN2_HIGH 0x1.62ep-1f
#define LN2_LOW (0x1.0bfbe8p-15f)
/* Relative error before rounding: 1.3e-08 */
static const real EXPM1_TAIL[] = {
    0x1.fffffep-2f,
    0x1.5554bp-3f,
    0x1.555674p-5f,
    0x1.1227f8p-7f,
    0x1.6bebe8p-10f,
};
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
/* Relative error before rounding: 1.8e-17 */
static const real EXPM1_TAIL[] = {
    0x1.0000000000005p-1,
    0x1.5555555555539p-3,
    0x1.555555555225ap-5,
    0x1.11111111190eap-7,
    0x1.6c16c17ef57ap-10,
    0x1.a01a0174ba9b2p-13,
    0x1.a019a71cc8a41p-16,
    0x1.71de889332e7cp-19,
    0x1.28a2363e811a5p-22,
    0x1.ae6b40ee15284p-26,
};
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
