/* One strided line of any type, to and from contiguous reals. */
#pragma once
#include "../math/half.h"
#include "views.h"

#define AS_IS(value) (value)
#define AS_BOOLEAN(value) ((value) != 0)

/* The contiguous case is a loop of its own so that the compiler vectorises it. */
#define FOR_EACH_STRIDE(T, ...)                                                                    \
    if (stride == sizeof(T))                                                                       \
        for (ptrdiff_t i = 0; i < count; i++) {                                                    \
            ptrdiff_t at = i * (ptrdiff_t)sizeof(T);                                               \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    else                                                                                           \
        _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < count; i++) {                            \
            ptrdiff_t at = i * stride;                                                             \
            __VA_ARGS__                                                                            \
        }

#define READ_AS(TYPE, T, decode)                                                                   \
    case TYPE:                                                                                     \
        FOR_EACH_STRIDE(T, T value; memcpy(&value, from + at, sizeof value);                       \
                        to[i] = (real)decode(value);)                                              \
        break;

#define WRITE_AS(TYPE, T, encode)                                                                  \
    case TYPE:                                                                                     \
        FOR_EACH_STRIDE(T, T value = (T)encode(from[i]); memcpy(to + at, &value, sizeof value);)   \
        break;

/* Reversed and every-other views are common, and a constant stride lets the compiler vectorise. */
#define READ_STEPPING(step)                                                                        \
    if (type == REAL_TYPE && stride == step * REAL_SIZE && (uintptr_t)from % sizeof(real) == 0) {  \
        for (ptrdiff_t i = 0; i < count; i++) to[i] = ((const real *)from)[i * step];              \
        return;                                                                                    \
    }

OUTLINE void read_native(real *restrict to, const char *restrict from, fa_type type,
                         ptrdiff_t stride, ptrdiff_t count) {
#ifdef V_HAS_HALF
    if (type == FA_F16 && stride == 2)
        for (; count >= LANES; count -= LANES, to += LANES, from += 2 * LANES)
            v_store(to, v_load_half(from));
#endif
    READ_STEPPING(-1)
    READ_STEPPING(2)
    switch (type) {
        READ_AS(FA_F32, float, AS_IS)
        READ_AS(FA_F64, double, AS_IS)
        READ_AS(FA_F16, uint16_t, float_from_half)
        READ_AS(FA_BOOL, uint8_t, AS_BOOLEAN)
        READ_AS(FA_I8, int8_t, AS_IS)
        READ_AS(FA_U8, uint8_t, AS_IS)
        READ_AS(FA_I16, int16_t, AS_IS)
        READ_AS(FA_U16, uint16_t, AS_IS)
        READ_AS(FA_I32, int32_t, AS_IS)
        READ_AS(FA_U32, uint32_t, AS_IS)
        READ_AS(FA_I64, int64_t, AS_IS)
        READ_AS(FA_U64, uint64_t, AS_IS)
    }
}

#define SWAP_AS(T, swap)                                                                           \
    case sizeof(T):                                                                                \
        FOR_EACH_STRIDE(T, T value; memcpy(&value, from + at, sizeof value); value = swap(value);  \
                        memcpy(to + i * (ptrdiff_t)sizeof value, &value, sizeof value);)           \
        break;

OUTLINE void swap_bytes(char *restrict to, const char *restrict from, ptrdiff_t size,
                        ptrdiff_t stride, ptrdiff_t count) {
    switch (size) {
        SWAP_AS(uint8_t, AS_IS)
        SWAP_AS(uint16_t, __builtin_bswap16)
        SWAP_AS(uint32_t, __builtin_bswap32)
        SWAP_AS(uint64_t, __builtin_bswap64)
    }
}

static void read_line(real *to, const char *from, fa_type type, ptrdiff_t stride, ptrdiff_t count) {
    enum { PIECE = 256 };
    if (!(type & FA_SWAPPED)) {
        read_native(to, from, type, stride, count);
        return;
    }
    _Alignas(64) char native[PIECE * 8];
    ptrdiff_t size = fa_type_size(type);
    for (ptrdiff_t i = 0; i < count; i += PIECE) {
        swap_bytes(native, from + i * stride, size, stride, least(PIECE, count - i));
        read_native(to + i, native, type & ~FA_SWAPPED, size, least(PIECE, count - i));
    }
}

OUTLINE void write_line(char *restrict to, const real *restrict from, fa_type type,
                        ptrdiff_t stride, ptrdiff_t count) {
#ifdef V_HAS_HALF
    if (type == FA_F16 && stride == 2)
        for (; count >= LANES; count -= LANES, from += LANES, to += 2 * LANES)
            v_store_half(to, v_load(from));
#endif
    switch (type) {
        WRITE_AS(FA_F32, float, AS_IS)
        WRITE_AS(FA_F64, double, AS_IS)
        WRITE_AS(FA_F16, uint16_t, half_from_float)
    }
}
