/* Cholesky factors of a stack of matrices, and solves with them. NumPy has neither a triangular
 * solve nor a factorisation that survives a dependent column. */
#pragma once
#include "../training.h"
#include "multiply.h"
#include "stage.h"

/* A factor keeps the reciprocals of its diagonal, 0 for a dependent column. */

/* to[j] -= factor * from[j], for first <= j < end and for whatever shares their vectors. */
INLINE void subtract_multiple(real *to, const real *from, real factor, ptrdiff_t first,
                              ptrdiff_t end) {
    for (ptrdiff_t j = first & -LANES; j < end; j += LANES)
        v_store(to + j, v_fma(v_splat(-factor), v_load(from + j), v_load(to + j)));
}

/* The vector that holds row[i], with that entry and those before it set to 0. */
INLINE vec after_diagonal(const real *row, ptrdiff_t i) {
    vmask is_after = v_less(v_splat((real)(i % LANES)), v_lane_index());
    return v_select(is_after, v_load(row + (i & -LANES)), V_ZERO);
}

static double factor_matrix(real *a, ptrdiff_t size, ptrdiff_t step, double floor) {
    enum { BAND = FA_SQUARE_PADDING };
    double least_pivot = 1;
    zero_padding(a, step, size, size);
    for (ptrdiff_t first = 0; first < size; first += BAND) {
        ptrdiff_t rows = least(BAND, size - first);
        real diagonal[BAND];
        for (ptrdiff_t i = 0; i < rows; i++) diagonal[i] = a[(first + i) * (step + 1)];
        multiply((product_job){.c = a + first * (step + 1),
                               .c_step = step,
                               .a = a + first,
                               .a_row_step = 1,
                               .a_depth_step = step,
                               .b = a + first,
                               .b_step = step,
                               .rows = rows,
                               .cols = size - first,
                               .depth = first,
                               .subtract = true});
        for (ptrdiff_t i = first; i < first + rows; i++) {
            real *row = a + i * step;
            double ratio = diagonal[i - first] > 0 ? row[i] / diagonal[i - first] : 0;
            real inverse = ratio > floor ? (real)(1 / __builtin_sqrt(row[i])) : 0;
            if (diagonal[i - first] != 0 && !(ratio >= least_pivot))
                least_pivot = ratio > 0 ? ratio : 0;
            v_store(row + (i & -LANES), after_diagonal(row, i));
            for (ptrdiff_t j = i & -LANES; j < size; j += LANES)
                v_store(row + j, v_load(row + j) * inverse);
            for (ptrdiff_t below = i + 1; below < first + rows; below++)
                subtract_multiple(a + below * step, row, row[below], below, size);
            row[i] = inverse;
        }
    }
    return least_pivot;
}

static fa_status cholesky_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const fa_cholesky_args *args = context;
    fa_array a = args->matrices;
    for (ptrdiff_t i = begin; i < end; i++)
        args->least_pivots[i] =
            factor_matrix(batch_of(a, i).data, a.rows, a.row_stride / REAL_SIZE, args->floor);
    return FA_OK;
}

static fa_status cholesky_kernel(const fa_cholesky_args *args) {
    double size = (double)args->matrices.rows;
    return fa_parallel(cholesky_task, (void *)args, args->matrices.batches,
                       size * size * (size / 6 + 16) / LANES * VECTOR_FMA_NS);
}

static void solve_vector(const real *u, ptrdiff_t size, ptrdiff_t step, real *x) {
    for (ptrdiff_t i = 0; i < size; i++) {
        const real *row = u + i * step;
        ptrdiff_t first = i & -LANES;
        real value = x[i] * row[i];
        vec updated = v_fma(v_splat(-value), after_diagonal(row, i), v_load(x + first));
        vmask is_own = v_equal(v_splat((real)(i - first)), v_lane_index());
        v_store(x + first, v_select(is_own, v_splat(value), updated));
        for (ptrdiff_t j = first + LANES; j < size; j += LANES) {
            __builtin_prefetch(row + j + 4 * step, 0, 2);
            v_store(x + j, v_fma(v_splat(-value), v_load(row + j), v_load(x + j)));
        }
    }
    for (ptrdiff_t i = size - 1; i >= 0; i--) {
        const real *row = u + i * step;
        ptrdiff_t first = i & -LANES, j = first + LANES;
        vec even = V_ZERO, odd = V_ZERO, own = v_load(x + first);
        for (; j + LANES < size; j += 2 * LANES) {
            even = v_fma(v_load(row + j), v_load(x + j), even);
            odd = v_fma(v_load(row + j + LANES), v_load(x + j + LANES), odd);
        }
        if (j < size) even = v_fma(v_load(row + j), v_load(x + j), even);
        vec known = v_reduce(v_fma(after_diagonal(row, i), own, even + odd), v_add);
        vmask is_own = v_equal(v_splat((real)(i - first)), v_lane_index());
        v_store(x + first, v_select(is_own, (own - known) * row[i], own));
    }
}

static fa_status solve_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const fa_solve_args *args = context;
    ptrdiff_t size = args->factors.rows;
    real *x = allocate_reals(padded(size));
    if (!x) return FA_NO_MEMORY;
    for (ptrdiff_t i = begin; i < end; i++) {
        fa_array vector = rows_of(args->vectors, i, 1);
        stage_in(x, 0, vector);
        zero_padding(x, 0, 1, size);
        solve_vector(batch_of(args->factors, args->factors.batches > 1 ? i : 0).data, size,
                     args->factors.row_stride / REAL_SIZE, x);
        stage_out(vector, x, 0);
    }
    fa_free(x);
    return FA_OK;
}

static fa_status solve_kernel(const fa_solve_args *args) {
    double size = (double)args->factors.rows;
    return fa_parallel(solve_task, (void *)args, args->vectors.rows, size * (size / LANES + 10));
}
