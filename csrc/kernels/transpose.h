/* Transposition in registers, one square of LANES x LANES at a time. */
#pragma once
#include "views.h"

/* The square holds `lines` lines of `width` entries. The constant bounds on the two let the
 * compiler drop the shuffles that a thin square does not need. */
INLINE void transpose_square(real *to, ptrdiff_t to_step, const real *from, ptrdiff_t from_step,
                             int lines, int most_lines, int width, int most_width,
                             uintptr_t *ahead) {
    vec v[LANES];
    if (*ahead)
        for (uintptr_t end = *ahead + (uintptr_t)(lines * width) * sizeof(real); *ahead < end;
             *ahead += 64)
            __builtin_prefetch((const void *)*ahead, 0, 2);
    UNROLLED (int i = 0; i < LANES; i++)
        v[i] =
            i < most_lines && i < lines ? v_load_some(from + i * from_step, width, V_ZERO) : V_ZERO;
    v_transpose(v, most_lines < LANES);
    UNROLLED (int j = 0; j < LANES; j++)
        if (j < most_width && j < width) v_store_some(to + j * to_step, lines, v[j]);
}

#define FOR_THINNEST(size, SQUARES)                                                                \
    if (LANES > 2 && size <= 2) {                                                                  \
        SQUARES(2)                                                                                 \
    } else if (LANES > 4 && size <= 4) {                                                           \
        SQUARES(4)                                                                                 \
    } else if (LANES > 8 && size <= 8) {                                                           \
        SQUARES(8)                                                                                 \
    } else {                                                                                       \
        SQUARES(LANES)                                                                             \
    }

/* to[j][i] = from[i][j], for `lines` lines of `width` entries. Meanwhile it prefetches as many
 * entries from `ahead`, unless that is 0. */
OUTLINE void transpose(real *to, ptrdiff_t to_step, const real *from, ptrdiff_t from_step,
                       ptrdiff_t lines, ptrdiff_t width, uintptr_t ahead) {
    if (lines * width <= 2 * LANES) {
        for (ptrdiff_t i = 0; i < lines; i++)
            for (ptrdiff_t j = 0; j < width; j++) to[j * to_step + i] = from[i * from_step + j];
        return;
    }
    ptrdiff_t whole_lines = lines & -LANES, whole_width = width & -LANES;
    int last_lines = (int)(lines - whole_lines), last_width = (int)(width - whole_width);
#define SQUARE(i, j, ...)                                                                          \
    transpose_square(to + (j) * to_step + (i), to_step, from + (i) * from_step + (j), from_step,   \
                     __VA_ARGS__, &ahead);
    for (ptrdiff_t i = 0; i < whole_lines; i += LANES)
        for (ptrdiff_t j = 0; j < whole_width; j += LANES) SQUARE(i, j, LANES, LANES, LANES, LANES)
#define RIGHT_EDGE(bound)                                                                          \
    for (ptrdiff_t i = 0; i < whole_lines; i += LANES)                                             \
    SQUARE(i, whole_width, LANES, LANES, last_width, bound)
#define BOTTOM_EDGE(bound)                                                                         \
    for (ptrdiff_t j = 0; j < whole_width; j += LANES)                                             \
    SQUARE(whole_lines, j, last_lines, bound, LANES, LANES)
    if (last_width) {
        FOR_THINNEST(last_width, RIGHT_EDGE)
    }
    if (last_lines) {
        FOR_THINNEST(last_lines, BOTTOM_EDGE)
    }
    if (last_lines && last_width)
        SQUARE(whole_lines, whole_width, last_lines, LANES, last_width, LANES)
}
