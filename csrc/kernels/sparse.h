/* Products of CSR rows with a dense matrix that has one line of k entries for each column. Entries
 * may be unsorted or repeated. Every index is checked as it is read. */
#pragma once
#include "views.h"

INLINE int64_t sparse_index(const void *indices, fa_type type, ptrdiff_t at) {
    return type == FA_I32 ? ((const int32_t *)indices)[at] : ((const int64_t *)indices)[at];
}

INLINE double sparse_value(const fa_features *x, ptrdiff_t at) {
    return x->values.type == FA_F32 ? ((const float *)x->values.data)[at]
                                    : ((const double *)x->values.data)[at];
}

/* Finds a row's entries. False if they do not lie within the arrays. */
INLINE bool sparse_row(const fa_features *x, ptrdiff_t row, ptrdiff_t *begin, ptrdiff_t *end) {
    *begin = (ptrdiff_t)sparse_index(x->indptr, x->index_type, row);
    *end = (ptrdiff_t)sparse_index(x->indptr, x->index_type, row + 1);
    return 0 <= *begin && *begin <= *end && *end <= x->nnz;
}

INLINE bool sparse_column(const fa_features *x, ptrdiff_t at, ptrdiff_t *col) {
    *col = (ptrdiff_t)sparse_index(x->indices, x->index_type, at);
    return (size_t)*col < (size_t)x->values.cols;
}

typedef struct {
    fa_features x;
    ptrdiff_t first_row, rows, k;
    real *by_row, *by_column; /* k entries for each row of the block, and for each column */
    ptrdiff_t row_step, column_step;
    bool is_lone_row; /* so the entries that follow it are not worth prefetching */
} sparse_job;

enum { SPARSE_VECTORS = 5, SPARSE_LOOKAHEAD = 12 };

/* Gathers by_row += X by_column, or scatters by_column += X' by_row, for one slice of the k. */
INLINE fa_status sparse_slice(sparse_job job, bool scatters, int vectors, int last_lanes) {
    for (ptrdiff_t row = 0; row < job.rows; row++) {
        real *own = job.by_row + row * job.row_step;
        ptrdiff_t begin, end, col;
        if (!sparse_row(&job.x, job.first_row + row, &begin, &end)) return FA_BAD_INDEX;
        vec held[SPARSE_VECTORS];
        UNROLLED (int j = 0; j < vectors; j++)
            held[j] = v_load_some(own + j * LANES, j + 1 < vectors ? LANES : last_lanes, V_ZERO);
        for (ptrdiff_t at = begin; at < end; at++) {
            if (!job.is_lone_row &&
                sparse_column(&job.x, least(at + SPARSE_LOOKAHEAD, job.x.nnz - 1), &col))
                UNROLLED (int j = 0; j < vectors * V_BYTES; j += 64)
                    __builtin_prefetch((char *)(job.by_column + col * job.column_step) + j);
            if (!sparse_column(&job.x, at, &col)) return FA_BAD_INDEX;
            real *line = job.by_column + col * job.column_step;
            vec value = v_splat((real)sparse_value(&job.x, at));
            UNROLLED (int j = 0; j < vectors; j++) {
                int lanes = j + 1 < vectors ? LANES : last_lanes;
                vec other = v_load_some(line + j * LANES, lanes, V_ZERO);
                if (scatters)
                    v_store_some(line + j * LANES, lanes, v_fma(value, held[j], other));
                else
                    held[j] = v_fma(value, other, held[j]);
            }
        }
        if (!scatters)
            UNROLLED (int j = 0; j < vectors; j++)
                v_store_some(own + j * LANES, j + 1 < vectors ? LANES : last_lanes, held[j]);
    }
    return FA_OK;
}

/* The same for a slice of one, in scalars. Two sums halve the wait for each addition. */
INLINE fa_status sparse_single(sparse_job job, bool scatters, fa_type index_type,
                               fa_type value_type) {
    job.x.index_type = index_type;
    job.x.values.type = value_type;
    for (ptrdiff_t row = 0; row < job.rows; row++) {
        ptrdiff_t begin, end, col;
        if (!sparse_row(&job.x, job.first_row + row, &begin, &end)) return FA_BAD_INDEX;
        real held = job.by_row[row * job.row_step], other_half = 0;
        for (ptrdiff_t at = begin; at < end; at++) {
            if (!sparse_column(&job.x, at, &col)) return FA_BAD_INDEX;
            real *other = job.by_column + col * job.column_step,
                 value = (real)sparse_value(&job.x, at);
            if (scatters) {
                *other += value * held;
            } else {
                real sum = other_half + value * *other;
                other_half = held;
                held = sum;
            }
        }
        job.by_row[row * job.row_step] = held + other_half;
    }
    return FA_OK;
}

/* Short of vector work to hide it behind, a test of the types would cost as much as an entry. */
INLINE fa_status sparse_single_by_type(sparse_job job, bool scatters) {
    if (job.x.index_type == FA_I32 && job.x.values.type == FA_F64)
        return sparse_single(job, scatters, FA_I32, FA_F64);
    return sparse_single(job, scatters, job.x.index_type, job.x.values.type);
}

INLINE fa_status sparse_product(sparse_job job, bool scatters) {
    fa_status status = FA_OK;
    for (ptrdiff_t left = job.k, count; left > 0; left -= count) {
        count = least(left, SPARSE_VECTORS * LANES);
        int vectors = (int)ceil_div(count, LANES), lanes = (int)count - (vectors - 1) * LANES;
        if (count == 1)
            status |= sparse_single_by_type(job, scatters);
        else
            UNROLLED (int width = 1; width <= SPARSE_VECTORS; width++)
                if (vectors == width) status |= sparse_slice(job, scatters, width, lanes);
        job.by_row += count;
        job.by_column += count;
    }
    return status;
}

OUTLINE fa_status sparse_gather(const sparse_job *job) { return sparse_product(*job, false); }
OUTLINE fa_status sparse_scatter(const sparse_job *job) { return sparse_product(*job, true); }
