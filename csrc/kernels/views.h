/* Index arithmetic, and views of fa_array. */
#pragma once
#include "../fastact.h"
#include "../runtime/memory.h"
#include "../runtime/pool.h"

#define REAL_TYPE BY_PRECISION(FA_F32, FA_F64)
#define REAL_SIZE ((ptrdiff_t)sizeof(real))

INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
INLINE ptrdiff_t most(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }
INLINE ptrdiff_t clamp(ptrdiff_t x, ptrdiff_t low, ptrdiff_t high) {
    return most(low, least(x, high));
}
INLINE ptrdiff_t magnitude(ptrdiff_t x) { return most(x, -x); }
INLINE ptrdiff_t ceil_div(ptrdiff_t a, ptrdiff_t b) { return (a + b - 1) / b; }
INLINE ptrdiff_t padded(ptrdiff_t count) { return (count + LANES - 1) & -LANES; }

/* A padded line length that keeps successive lines out of each other's cache sets. */
INLINE ptrdiff_t line_step(ptrdiff_t count) {
    ptrdiff_t step = padded(count);
    return step * REAL_SIZE % 512 ? step : step + 64 / REAL_SIZE;
}

INLINE real *allocate_reals(ptrdiff_t count) { return fa_allocate(count, sizeof(real)); }

INLINE char *address(fa_array a, ptrdiff_t row, ptrdiff_t col) {
    return (char *)a.data + row * a.row_stride + col * a.col_stride;
}

/* The views of an absent array are absent. */
INLINE fa_array batch_of(fa_array a, ptrdiff_t batch) {
    if (a.data) a.data = (char *)a.data + batch * a.batch_stride;
    a.batches = 1;
    return a;
}

INLINE fa_array rows_of(fa_array a, ptrdiff_t first, ptrdiff_t count) {
    if (a.data) a.data = address(a, first, 0);
    a.rows = count;
    return a;
}

INLINE fa_array cols_of(fa_array a, ptrdiff_t first, ptrdiff_t count) {
    if (a.data) a.data = address(a, 0, first);
    a.cols = count;
    return a;
}

INLINE fa_array transposed(fa_array a) {
    return (fa_array){a.data, a.type,         a.batches,    a.cols,
                      a.rows, a.batch_stride, a.col_stride, a.row_stride};
}

INLINE fa_array real_view(const real *data, ptrdiff_t rows, ptrdiff_t cols, ptrdiff_t row_step,
                          ptrdiff_t col_step) {
    return (fa_array){(void *)data,         REAL_TYPE,           1, rows, cols, 0,
                      row_step * REAL_SIZE, col_step * REAL_SIZE};
}

/* Whether a kernel can use the rows where they lie: aligned, contiguous and of type real. */
INLINE bool is_direct(fa_array a) {
    uintptr_t offsets = (uintptr_t)a.data | (uintptr_t)a.row_stride | (uintptr_t)a.batch_stride;
    return a.type == REAL_TYPE && (a.col_stride == REAL_SIZE || a.cols < 2) &&
           offsets % sizeof(real) == 0;
}
