/* Element-wise loops. */
#pragma once
#include "activations.h"
#include "element_losses.h"
#include "stage.h"

typedef struct {
    const real *x, *y;
    real *out, *grad;
} map_lines;

typedef element_loss (*map_formula)(vec x, vec y);
typedef fa_status (*map_loop)(const map_lines *, ptrdiff_t count);

/* All loads come before all stores, which lets the compiler interleave the vectors' long chains. */
INLINE vec map_vectors(map_formula formula, bool has_grad, map_lines at, ptrdiff_t first,
                       int vectors, int lanes, bool has_y) {
    element_loss results[4];
    vec refused = V_ZERO;
    UNROLLED (int i = 0; i < vectors; i++)
        results[i] = formula(v_load_some(at.x + first + i * LANES, lanes, V_ZERO),
                             has_y ? v_load_some(at.y + first + i * LANES, lanes, V_ZERO) : V_ZERO);
    UNROLLED (int i = 0; i < vectors; i++) {
        v_store_some(at.out + first + i * LANES, lanes, results[i].loss);
        if (has_grad) v_store_some(at.grad + first + i * LANES, lanes, results[i].grad);
        refused = (vec)((ivec)refused | (ivec)results[i].refused);
    }
    return refused;
}

INLINE fa_status map_line(map_formula formula, bool has_y, bool has_grad, map_lines at,
                          ptrdiff_t count) {
    enum { GROUP = V_REGISTERS / 8 };
    ivec refused = {0};
    /* A short first vector aligns the stores of a long line. */
    ptrdiff_t head = count > 16 * LANES ? (ptrdiff_t)(-(uintptr_t)at.out % V_BYTES) / REAL_SIZE : 0;
    for (ptrdiff_t i = 0; i < count; head = 0) {
        if (!head)
            for (; i + GROUP * LANES <= count; i += GROUP * LANES)
                refused |= (ivec)map_vectors(formula, has_grad, at, i, GROUP, LANES, has_y);
        int lanes = (int)(head ? head : least(LANES, count - i));
        if (lanes) refused |= (ivec)map_vectors(formula, has_grad, at, i, 1, lanes, has_y);
        i += lanes;
    }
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

enum { MAP_BLOCK = 4096 / sizeof(real) };

INLINE real *map_line_at(const fa_array *a, ptrdiff_t first, ptrdiff_t count, real *buffer,
                         bool input) {
    if (!a->data) return NULL;
    if (is_direct(*a)) return (real *)a->data + first;
    if (input) read_line(buffer, address(*a, 0, first), a->type, a->col_stride, count);
    return buffer;
}

INLINE void map_finish(const fa_array *a, ptrdiff_t first, ptrdiff_t count, const real *buffer) {
    if (a->data && !is_direct(*a))
        write_line(address(*a, 0, first), buffer, a->type, a->col_stride, count);
}

INLINE bool is_staged(const fa_array *a) { return a->data && !is_direct(*a); }

static fa_status map_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const fa_map_args *args = context;
    bool is_loss = args->function <= FA_SQUARED_ERROR;
    map_loop loop = map_loops[args->function][(is_loss ? args->grad : args->y).data != NULL];
    begin *= MAP_BLOCK;
    end = least(end * MAP_BLOCK, args->x.cols);
    bool staged = is_staged(&args->x) || is_staged(&args->y) || is_staged(&args->out) ||
                  is_staged(&args->grad);
    _Alignas(64) real first_buffer[MAP_BLOCK], second_buffer[MAP_BLOCK];
    fa_status status = FA_OK;
    for (ptrdiff_t count; begin < end; begin += count) {
        count = staged ? least(MAP_BLOCK, end - begin) : end - begin;
        map_lines at = {map_line_at(&args->x, begin, count, first_buffer, true),
                        map_line_at(&args->y, begin, count, second_buffer, true),
                        map_line_at(&args->out, begin, count, first_buffer, false),
                        map_line_at(&args->grad, begin, count, second_buffer, false)};
        status |= loop(&at, count);
        map_finish(&args->out, begin, count, first_buffer);
        map_finish(&args->grad, begin, count, second_buffer);
    }
    return status;
}

static fa_status map_kernel(const fa_map_args *args) {
    if ((unsigned)args->function >= FA_MAP_FUNCTIONS) return FA_BAD_ARGUMENT;
    if (!args->x.cols) return FA_OK;
    if (args->function <= FA_SQUARED_ERROR && !args->y.data) return FA_BAD_ARGUMENT;
    return fa_parallel(map_task, (void *)args, ceil_div(args->x.cols, MAP_BLOCK),
                       2.0 * MAP_BLOCK / LANES);
}
