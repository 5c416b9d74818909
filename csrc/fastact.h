/* fastact's C interface. Link the plain library, or reach the same functions from a Python
 * extension through fastact_python.h.
 *
 * Every kernel takes one struct of arguments, whose unused fields are zero, and may be called from
 * any thread. Shapes are the caller's to match. An output may be exactly an input, but may not
 * otherwise overlap one. */
#ifndef FASTACT_H
#define FASTACT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes whenever a struct, a constant or the function table does. */
#define FA_ABI_VERSION 1
#define FA_MAX_THREADS 1024

/* Zero, or the union of what went wrong. Outputs are undefined unless it is zero. */
typedef int fa_status;
enum {
    FA_OK = 0,
    FA_NO_MEMORY = 1,
    FA_BAD_TARGET = 2, /* a label out of range, or targets that are not probabilities */
    FA_BAD_INDEX = 4,  /* a sparse index out of range */
    FA_NOT_FINITE = 8, /* NaN or infinity among scores or gradients */
    FA_BAD_ARGUMENT = 16
};

/* Inputs may have any type. Outputs are FA_F16, FA_F32 or FA_F64, and the `precision` that a
 * kernel computes in is one of the last two. */
typedef int fa_type;
enum {
    FA_F32,
    FA_F64,
    FA_F16,
    FA_BOOL,
    FA_I8,
    FA_U8,
    FA_I16,
    FA_U16,
    FA_I32,
    FA_U32,
    FA_I64,
    FA_U64,
    FA_SWAPPED = 16 /* added to an input's type when its bytes are in the other order */
};

/* A stack of matrices. Strides are in bytes, and may be zero, negative or unaligned. An optional
 * array is absent when `data` is null. */
typedef struct {
    void *data;
    fa_type type;
    ptrdiff_t batches, rows, cols;
    ptrdiff_t batch_stride, row_stride, col_stride;
} fa_array;

static inline ptrdiff_t fa_type_size(fa_type type) {
    static const unsigned char sizes[] = {4, 8, 2, 1, 1, 1, 2, 2, 4, 4, 8, 8};
    return sizes[type & ~FA_SWAPPED];
}

/* Describes a contiguous row-major matrix. */
static inline fa_array fa_matrix(const void *data, fa_type type, ptrdiff_t rows, ptrdiff_t cols) {
    ptrdiff_t size = fa_type_size(type);
    fa_array matrix = {(void *)data, type, 1, rows, cols, 0, cols * size, size};
    return matrix;
}

/* Rows of features: dense, or CSR when `indptr` is set. A CSR matrix keeps its shape in `values`,
 * whose data is then `nnz` contiguous FA_F32 or FA_F64 entries. */
typedef struct {
    fa_array values;
    const void *indptr, *indices;
    fa_type index_type; /* FA_I32 or FA_I64 */
    ptrdiff_t nnz;
} fa_features;

/* Element-wise functions. An activation is out = f(x), or y * f'(x) when `y` is given. */
#define FA_ACTIVATIONS(X)                                                                          \
    X(RELU, relu)                                                                                  \
    X(HARD_TANH, hard_tanh)                                                                        \
    X(TANH, tanh)                                                                                  \
    X(SIGMOID, sigmoid)                                                                            \
    X(SOFTPLUS, softplus)                                                                          \
    X(LOG_SIGMOID, log_sigmoid)

#define FA_ENUMERATE(NAME, name) FA_##NAME,
enum { FA_BINARY_CROSS_ENTROPY, FA_SQUARED_ERROR, FA_ACTIVATIONS(FA_ENUMERATE) FA_MAP_FUNCTIONS };
#undef FA_ENUMERATE

typedef struct {
    fa_type precision;
    int function;
    fa_array x, y, out; /* one matrix each; `y` is a loss's target */
    fa_array grad;      /* optional, for the losses */
} fa_map_args;

/* Functions of each row, that is along `cols`. */
enum {
    FA_SOFTMAX,              /* x -> out */
    FA_LOG_SOFTMAX,          /* x -> out */
    FA_LOGSUMEXP,            /* x -> reduced */
    FA_SOFTMAX_BACKWARD,     /* x = p, y = dy -> out */
    FA_LOG_SOFTMAX_BACKWARD, /* x = log p, y = dy -> out */
    FA_CROSS_ENTROPY,        /* x, and labels or y -> reduced, and the gradient in out if given */
    FA_ROW_FUNCTIONS
};

typedef struct {
    fa_type precision;
    int function;
    fa_array x, y, out;
    fa_array reduced;      /* one column */
    fa_array where;        /* optional, for the first three: entries that are zero take no part */
    double temperature;    /* for the first two; zero stands for 1 */
    const int64_t *labels; /* one for each row of each batch */
    const int64_t *ignored_label; /* optional */
    double label_smoothing;
    double target_tolerance; /* a row of y must sum to nearer 1 than this */
} fa_rows_args;

/* Output units. */
enum { FA_UNIT_SOFTMAX, FA_UNIT_SIGMOID, FA_UNIT_LINEAR };

/* Theta, laid out for one precision and for dense or for sparse rows. Release it with fa_free. */
typedef struct fa_weights fa_weights;

typedef struct {
    fa_type precision;
    fa_array theta; /* k x (n + 1), the bias last */
    int sparse;
    fa_weights **packed;
    /* If not 0, the weights serve one call on this many rows, and may point into theta. */
    ptrdiff_t one_use_rows;
    fa_array bias; /* optional: one column, in which case theta is k x n */
} fa_pack_args;

enum {
    FA_SCORES,            /* -> out */
    FA_PROBABILITIES,     /* -> out */
    FA_LOG_PROBABILITIES, /* -> out */
    FA_BEST,              /* -> indices, one for each row */
    FA_TOP                /* -> indices and out, out.cols for each row, best first */
};

typedef struct {
    fa_type precision; /* as packed */
    const fa_weights *weights;
    fa_features x;
    int unit, result;
    int require_finite;
    fa_array out;
    int64_t *indices;
    int two_classes; /* theta's one row is the log-odds, and the results are for both classes */
} fa_predict_args;

typedef struct {
    fa_type precision;
    int unit;
    fa_array theta, grad; /* k x (n + 1): aligned, apart, and both FA_F32 or both FA_F64 */
    fa_features x;
    const int64_t *labels; /* for the softmax unit, in place of y */
    fa_array y;            /* m x k */
    double target_tolerance;
    fa_array sample_weight; /* optional, one column */
    /* Optional: the scores are those of x - center. It goes through the bias, unless `far_center`
     * says that would cancel; then it is rounded to `precision` and subtracted from each dense row.
     */
    const double *center;
    int far_center;
    double l2;
    /* When set, y holds the unit's probabilities, and grad receives the product of the objective's
     * Hessian there with theta. */
    int hessian_product;
    double *loss;
} fa_loss_and_grad_args;

#define FA_KERNELS(X) X(map) X(rows) X(pack) X(predict) X(loss_and_grad)

fa_status fa_map(const fa_map_args *args);
fa_status fa_rows(const fa_rows_args *args);
fa_status fa_pack(const fa_pack_args *args);
fa_status fa_predict(const fa_predict_args *args);
fa_status fa_loss_and_grad(const fa_loss_and_grad_args *args);
void fa_free(void *memory);

/* The back end in use. Null if FASTACT_BACKEND names one that this CPU cannot run, in which case
 * every kernel returns FA_BAD_ARGUMENT. */
const char *fa_backend(void);
int fa_get_num_threads(void);
fa_status fa_set_num_threads(int count);

/* The functions above as a table, for callers that do not link the library. */
typedef struct {
    int abi_version;
#define FA_MEMBER(name) fa_status (*name)(const fa_##name##_args *args);
    FA_KERNELS(FA_MEMBER)
#undef FA_MEMBER
    void (*free)(void *memory);
    const char *(*backend)(void);
    int (*get_num_threads)(void);
    fa_status (*set_num_threads)(int count);
} fa_api;

extern const fa_api fa_api_table;

#ifdef __cplusplus
}
#endif
#endif
