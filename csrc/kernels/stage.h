/* Staging: a cache-sized piece of a matrix of any type and layout, copied to or from lines of
 * reals. Arithmetic then runs on the same layout whatever the input's, and gives the same bits. */
#pragma once
#include "convert.h"
#include "transpose.h"

INLINE void copy_line(real *lines, char *outside, fa_type type, ptrdiff_t stride, ptrdiff_t count,
                      bool inward) {
    if (inward)
        read_line(lines, outside, type, stride, count);
    else
        write_line(outside, lines, type, stride, count);
}

INLINE void copy_rows(real *lines, ptrdiff_t step, fa_array a, bool inward) {
    if (step == a.cols && a.row_stride == a.cols * a.col_stride)
        copy_line(lines, a.data, a.type, a.col_stride, a.rows * a.cols, inward);
    else
        for (ptrdiff_t i = 0; i < a.rows; i++)
            copy_line(lines + i * step, address(a, i, 0), a.type, a.col_stride, a.cols, inward);
}

INLINE void copy_matrix(real *lines, ptrdiff_t step, fa_array a, bool inward) {
    enum { BUFFER = 4096 / sizeof(real) };
    fa_array flipped = transposed(a);
    bool by_rows = a.rows < 2 || (a.cols > 1 && magnitude(a.col_stride) <= magnitude(a.row_stride));
    bool flat = a.col_stride == a.rows * a.row_stride;
    /* A call for each of many short rows would cost more than their entries. */
    if (a.cols <= 6 && a.rows >= 16 && (step != a.cols || a.row_stride != a.cols * a.col_stride))
        by_rows = false;
    if (by_rows || (a.rows < 8 && a.cols >= 8 && !flat && !is_direct(flipped))) {
        copy_rows(lines, step, a, inward);
    } else if (is_direct(flipped)) {
        /* A sizeable dense piece is most likely one of a series. */
        ptrdiff_t bytes = a.cols * a.col_stride;
        uintptr_t ahead = flat && bytes >= 4096 ? (uintptr_t)a.data + (uintptr_t)bytes : 0;
        if (inward)
            transpose(lines, step, a.data, a.col_stride / REAL_SIZE, a.cols, a.rows, ahead);
        else
            transpose(a.data, a.col_stride / REAL_SIZE, lines, step, a.rows, a.cols, ahead);
    } else {
        /* Convert in the order of memory, and transpose between the buffer and the lines. */
        _Alignas(64) real buffer[BUFFER];
        ptrdiff_t most_rows = least(a.rows, BUFFER / LANES);
        ptrdiff_t most_cols = BUFFER / most_rows & -LANES;
        for (ptrdiff_t j = 0; j < a.cols; j += most_cols)
            for (ptrdiff_t i = 0; i < a.rows; i += most_rows) {
                ptrdiff_t rows = least(most_rows, a.rows - i), cols = least(most_cols, a.cols - j);
                if (!inward) transpose(buffer, rows, lines + i * step + j, step, rows, cols, 0);
                copy_rows(buffer, rows, cols_of(rows_of(flipped, j, cols), i, rows), inward);
                if (inward) transpose(lines + i * step + j, step, buffer, rows, cols, rows, 0);
            }
    }
}

/* lines[i * step + j] = from[i][j] */
OUTLINE void stage_in(real *lines, ptrdiff_t step, fa_array from) {
    copy_matrix(lines, step, from, true);
}

/* to[i][j] = lines[i * step + j] */
OUTLINE void stage_out(fa_array to, const real *lines, ptrdiff_t step) {
    copy_matrix((real *)lines, step, to, false);
}

/* Zeroes each line from `count` to the end of its last vector. */
static void zero_padding(real *lines, ptrdiff_t step, ptrdiff_t line_count, ptrdiff_t count) {
    if (count % LANES)
        for (ptrdiff_t i = 0; i < line_count; i++) {
            real *last = lines + i * step + (count & -LANES);
            v_store(last, v_load_part(last, (int)(count % LANES), V_ZERO));
        }
}
