/* Kernels for the trainer alone. They are no part of the stable interface. */
#ifndef FASTACT_TRAINING_H
#define FASTACT_TRAINING_H

#include "fastact.h"

/* A "square stack" is a stack of square matrices in the kernel's precision, of which only the
 * upper triangles count. Its rows are contiguous and padded to a multiple of this many entries. */
#define FA_SQUARE_PADDING 16

/* Weighted sums of each column's distance from `center`, and of its square. */
typedef struct {
    fa_type precision; /* FA_F64 */
    fa_array x;
    const double *weights; /* optional */
    const double *center;
    double *sums, *squares; /* added to */
} fa_moments_args;

/* Adds to each matrix of `out` the sum of u u' over its group of rows, where u is the Kronecker
 * product of the row's factors with ((x - center) * scale, 1). */
typedef struct {
    fa_type precision;
    fa_features x;
    const double *center, *scale;
    const double *row_centers; /* optional: one number for each row of x, also subtracted */
    const int64_t *rows;       /* indices into x, group after group */
    const int64_t *groups;     /* where each group starts in `rows`, then where the last ends */
    fa_array factors;          /* FA_F64: one contiguous row for each entry of `rows` */
    fa_array out;              /* a square stack */
} fa_gram_args;

/* Overwrites each matrix A with U, where U'U = A. A pivot under `floor` times its diagonal entry
 * marks a dependent column, which solves then leave out. */
typedef struct {
    fa_type precision;
    fa_array matrices; /* a square stack */
    double floor;
    double *least_pivots; /* for each matrix, the least ratio of a pivot to its diagonal entry */
} fa_cholesky_args;

/* Solves U'U x = b in place for each row b of `vectors`, with its own factor or the only one. */
typedef struct {
    fa_type precision;
    fa_array factors; /* a square stack */
    fa_array vectors;
} fa_solve_args;

/* On contiguous vectors in the kernel's precision: out = a x + b y, and then the dot product of out
 * with z. With no x, out is y and nothing is written. */
typedef struct {
    fa_type precision;
    ptrdiff_t count;
    double a, b;
    const void *x, *y;
    const void *x_scale, *z_scale; /* optional: x and z are multiplied by these, entry by entry */
    void *out;
    const void *z; /* optional; may be out */
    double *dot;
} fa_blend_args;

/* One dual coordinate step for each of the sparse rows in `order`. */
typedef struct {
    fa_type precision;
    int unit;
    fa_features x;
    const int64_t *labels; /* in place of y */
    fa_array y;
    const double *weights; /* optional */
    const double *norms;   /* each row's, squared */
    double bias_norm, l2;
    const int64_t *order;
    ptrdiff_t count;
    void *lines, *errors; /* the transpose of theta; each row's prediction less its target */
    ptrdiff_t k, step;    /* the width of both, and the distance between their lines */
    double *totals; /* added to: estimates of the distance from the optimum, and of the loss */
} fa_sweep_args;

#define FA_TRAINING_KERNELS(X) X(moments) X(gram) X(cholesky) X(solve) X(blend) X(sweep)

typedef struct {
#define FA_MEMBER(name) fa_status (*name)(const fa_##name##_args *args);
    FA_TRAINING_KERNELS(FA_MEMBER)
#undef FA_MEMBER
} fa_training_api;

extern const fa_training_api fa_training_table;

#endif
