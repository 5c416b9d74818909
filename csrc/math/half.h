/* IEEE half precision in scalar code, for tails and for CPUs without the instructions. */
#pragma once

INLINE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#define HALF_REBIAS ((uint32_t)(127 - 15) << 23)

/* Masks instead of branches, so that loops over it vectorise. */
INLINE float float_from_half(uint16_t half) {
    uint32_t magnitude = half & 0x7fffu;
    uint32_t special = -(uint32_t)(magnitude >= 0x7c00), small = -(uint32_t)(magnitude < 0x400);
    uint32_t normal = (magnitude << 13) + HALF_REBIAS + (special & HALF_REBIAS);
    uint32_t subnormal = bits_of_float((float)(int32_t)magnitude * 0x1p-24f);
    return float_from_bits((small & subnormal) | (~small & normal) | (half & 0x8000u) << 16);
}

/* Rounds to nearest, ties to even. */
INLINE uint16_t half_from_float(float value) {
    uint32_t bits = bits_of_float(value), magnitude = bits & 0x7fffffff, half;
    if (magnitude >= bits_of_float(0x1p16f))
        half = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    else if (magnitude < bits_of_float(0x1p-14f)) /* 0.5 has the spacing of subnormal halves */
        half = bits_of_float(float_from_bits(magnitude) + 0.5f) - bits_of_float(0.5f);
    else
        half = (magnitude - HALF_REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13;
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}
