/* Element-wise loops. */
#pragma once
#include "activations.h"
#include "element_losses.h"
#include "stage.h"

typedef struct {
    const real *x, *y;
    real *out, *grad;
    bool streams; /* `out` is too large to stay in cache, so it is not read in to be written */
} map_lines;

typedef element_loss (*map_formula)(vec x, vec y);
typedef fa_status (*map_loop)(const map_lines *, ptrdiff_t count);

/* All loads come before all stores, which lets the compiler interleave the vectors' long chains. */
INLINE vec map_vectors(map_formula formula, bool has_grad, map_lines at, ptrdiff_t first,
                       int vectors, int lanes, bool has_y) {
    element_loss results[8];
    vec refused = V_ZERO;
    UNROLLED (int i = 0; i < vectors; i++)
        results[i] = formula(v_load_some(at.x + first + i * LANES, lanes, V_ZERO),
                             has_y ? v_load_some(at.y + first + i * LANES, lanes, V_ZERO) : V_ZERO);
    UNROLLED (int i = 0; i < vectors; i++) {
        if (vectors > 1 && at.streams)
            v_stream(at.out + first + i * LANES, results[i].loss);
        else
            v_store_some(at.out + first + i * LANES, lanes, results[i].loss);
        if (has_grad) v_store_some(at.grad + first + i * LANES, lanes, results[i].grad);
        refused = (vec)((ivec)refused | (ivec)results[i].refused);
    }
    return refused;
}

INLINE fa_status map_line(map_formula formula, bool has_y, bool has_grad, map_lines at,
                          ptrdiff_t count) {
    enum { GROUP = V_REGISTERS / 4 };
    ivec refused = {0};
    /* A short first vector aligns the stores of a long line. */
    ptrdiff_t head = count > 16 * LANES || at.streams
                         ? (ptrdiff_t)(-(uintptr_t)at.out % V_BYTES) / REAL_SIZE
                         : 0;
    for (ptrdiff_t i = 0; i < count; head = 0) {
        if (!head)
            for (; i + GROUP * LANES <= count; i += GROUP * LANES)
                refused |= (ivec)map_vectors(formula, has_grad, at, i, GROUP, LANES, has_y);
        int lanes = (int)least(head ? head : LANES, count - i);
        if (lanes) refused |= (ivec)map_vectors(formula, has_grad, at, i, 1, lanes, has_y);
        i += lanes;
    }
    if (at.streams) v_end_stream();
    real_bits any = 0;
    UNROLLED (int i = 0; i < LANES; i++) any |= refused[i];
    return any ? FA_BAD_TARGET : FA_OK;
}

#define MAP_LOOP(loop, formula, has_y, has_grad)                                                   \
    static fa_status loop(const map_lines *at, ptrdiff_t count) {                                  \
        return map_line(formula, has_y, has_grad, *at, count);                                     \
    }

#define ACTIVATION_LOOPS(NAME, name)                                                               \
    INLINE element_loss name##_value(vec x, vec y) {                                               \
        (void)y;                                                                                   \
        return (element_loss){.loss = name(x)};                                                    \
    }                                                                                              \
    INLINE element_loss name##_slope(vec x, vec y) {                                               \
        return (element_loss){.loss = name##_backward(x, y)};                                      \
    }                                                                                              \
    MAP_LOOP(name##_loop, name##_value, false, false)                                              \
    MAP_LOOP(name##_grad_loop, name##_slope, true, false)
FA_ACTIVATIONS(ACTIVATION_LOOPS)

#define LOSS_LOOPS(name)                                                                           \
    MAP_LOOP(name##_loop, name, true, false)                                                       \
    MAP_LOOP(name##_grad_loop, name, true, true)
LOSS_LOOPS(binary_cross_entropy)
LOSS_LOOPS(squared_error)

#define MAP_ENTRY(NAME, name) [FA_##NAME] = {name##_loop, name##_grad_loop},
static const map_loop map_loops[FA_MAP_FUNCTIONS][2] = {
    MAP_ENTRY(BINARY_CROSS_ENTROPY, binary_cross_entropy) MAP_ENTRY(SQUARED_ERROR, squared_error)
        FA_ACTIVATIONS(MAP_ENTRY)};

enum { MAP_BLOCK = 4096 / sizeof(real), STREAM_BYTES = 16 << 20 };

typedef struct {
    const fa_map_args *args;
    map_loop loop;
    ptrdiff_t rows, cols, blocks_per_row; /* of a block */
} map_job;

INLINE bool is_one_run(fa_array a) {
    return !a.data || (is_direct(a) && (a.rows == 1 || a.row_stride == a.cols * REAL_SIZE));
}

static fa_status map_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const map_job *job = context;
    const fa_array *whole[] = {&job->args->x, &job->args->y, &job->args->out, &job->args->grad};
    _Alignas(64) real buffers[2][MAP_BLOCK];
    fa_status status = FA_OK;
    for (ptrdiff_t block = begin; block < end; block++) {
        ptrdiff_t row = block / job->blocks_per_row * job->rows,
                  col = block % job->blocks_per_row * job->cols;
        ptrdiff_t rows = least(job->rows, whole[0]->rows - row),
                  cols = least(job->cols, whole[0]->cols - col);
        fa_array parts[4];
        real *lines[4];
        UNROLLED (int i = 0; i < 4; i++) {
            parts[i] = cols_of(rows_of(*whole[i], row, rows), col, cols);
            lines[i] = is_one_run(parts[i]) ? parts[i].data : buffers[i % 2];
            if (i < 2 && lines[i] != parts[i].data) stage_in(lines[i], cols, parts[i]);
        }
        status |=
            job->loop(&(map_lines){lines[0], lines[1], lines[2], lines[3], false}, rows * cols);
        UNROLLED (int i = 2; i < 4; i++)
            if (lines[i] != parts[i].data) stage_out(parts[i], lines[i], cols);
    }
    return status;
}

INLINE real *entry_of(const fa_array *a, ptrdiff_t at) {
    return a->data ? (real *)a->data + at : NULL;
}

/* With nothing to stage, a range of blocks is a single loop. */
static fa_status map_direct_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const map_job *job = context;
    const fa_map_args *args = job->args;
    begin *= MAP_BLOCK;
    map_lines at = {entry_of(&args->x, begin), entry_of(&args->y, begin),
                    entry_of(&args->out, begin), entry_of(&args->grad, begin),
                    args->x.rows * args->x.cols * REAL_SIZE >= STREAM_BYTES &&
                        args->out.data != args->x.data};
    return job->loop(&at, least(end * MAP_BLOCK, args->x.rows * args->x.cols) - begin);
}

INLINE bool runs_down(fa_array a) {
    return a.data && a.rows > 1 && magnitude(a.row_stride) < magnitude(a.col_stride);
}

static fa_status map_kernel(const fa_map_args *args) {
    const double block_ns = 2.0 * MAP_BLOCK / LANES;
    bool is_loss = args->function <= FA_SQUARED_ERROR;
    ptrdiff_t rows = args->x.rows, cols = args->x.cols;
    if (!rows || !cols) return FA_OK;
    if ((unsigned)args->function >= FA_MAP_FUNCTIONS || (is_loss && !args->y.data))
        return FA_BAD_ARGUMENT;
    map_job job = {.args = args,
                   .loop =
                       map_loops[args->function][(is_loss ? args->grad : args->y).data != NULL]};
    if (is_one_run(args->x) && is_one_run(args->y) && is_one_run(args->out) &&
        is_one_run(args->grad))
        return fa_parallel(map_direct_task, &job, ceil_div(rows * cols, MAP_BLOCK), block_ns);
    bool transposes = runs_down(args->x) || runs_down(args->y);
    job.cols = least(cols, transposes ? MAP_BLOCK / least(rows, 16) : MAP_BLOCK);
    job.rows = MAP_BLOCK / job.cols;
    job.blocks_per_row = ceil_div(cols, job.cols);
    return fa_parallel(map_task, &job, ceil_div(rows, job.rows) * job.blocks_per_row, block_ns);
}
