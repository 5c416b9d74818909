/* fa_predict: scores, their check and the unit's function, in one pass over X. */
#pragma once
#include "map.h"
#include "ranking.h"
#include "rows.h"
#include "scores.h"

/* NaN or infinity in a row of X reaches its scores even through weights of 0. */
static bool scores_are_finite(const score_block *b) {
    ptrdiff_t lines = b->class_major ? b->w->k : b->rows,
              width = b->class_major ? b->rows : b->w->k;
    ivec any = {0};
    for (ptrdiff_t i = 0; i < lines; i++) {
        const real *z = b->z + i * b->z_step;
        ptrdiff_t j = 0;
        for (; j + LANES <= width; j += LANES) any |= (ivec)(v_load(z + j) * 0);
        if (j < width) any |= (ivec)(v_load_part(z + j, (int)(width - j), V_ZERO) * 0);
    }
    return v_reduce((vec)any, v_add)[0] == 0;
}

INLINE fa_status apply_rows(row_function function, fa_array x, fa_array out, int64_t *labels) {
    row_plan plan;
    plan.job = (row_job){
        .function = function,
        .operand = {[ROW_X] = x, [ROW_OUT] = out, [ROW_LABELS] = label_column(labels, x)}};
    return run_rows(&plan);
}

/* `out` may be the scores themselves. */
static fa_status write_result(const score_block *b, int unit, int result, fa_array out) {
    bool logs = result == FA_LOG_PROBABILITIES;
    if (result != FA_SCORES && unit == FA_UNIT_SOFTMAX)
        return apply_rows(logs ? log_softmax_rows : softmax_rows, scores_of(b), out, NULL);
    ptrdiff_t lines = b->class_major ? b->w->k : b->rows,
              width = b->class_major ? b->rows : b->w->k;
    for (ptrdiff_t i = 0; result != FA_SCORES && i < lines; i++) {
        real *z = b->z + i * b->z_step;
        (logs ? log_sigmoid_loop : sigmoid_loop)(&(map_lines){.x = z, .out = z}, width);
    }
    if (out.data != b->z) stage_out(b->class_major ? transposed(out) : out, b->z, b->z_step);
    return FA_OK;
}

/* Ranks by score, since probabilities that underflow would tie. */
static fa_status write_top(const score_block *b, int unit, fa_array out, int64_t *indices) {
    ptrdiff_t count = out.cols;
    ptrdiff_t row_step = b->class_major ? 1 : b->z_step,
              class_step = b->class_major ? b->z_step : 1;
    real *chosen = allocate_reals(b->rows * count);
    if (!chosen) return FA_NO_MEMORY;
    for (ptrdiff_t i = 0; i < b->rows; i++)
        rank_row((ranking){b->z + i * row_step, class_step, indices + i * count}, b->w->k, count);
    fa_status status = write_result(b, unit, FA_PROBABILITIES, scores_of(b));
    for (ptrdiff_t i = 0; i < b->rows; i++)
        for (ptrdiff_t j = i * count; j < (i + 1) * count; j++)
            chosen[j] = b->z[i * row_step + indices[j] * class_step];
    stage_out(out, chosen, count);
    fa_free(chosen);
    return status;
}

static fa_status write_block(const fa_predict_args *args, int unit, const score_block *b) {
    fa_array out = rows_of(args->out, b->first_row, b->rows);
    if (args->result == FA_BEST)
        return apply_rows(best_rows, scores_of(b), (fa_array){0}, args->indices + b->first_row);
    if (args->result == FA_TOP)
        return write_top(b, unit, out, args->indices + b->first_row * out.cols);
    return write_result(b, unit, args->result, out);
}

/* Two classes' probabilities are the softmax of (0, z). */
OUTLINE fa_status write_two_classes(const fa_predict_args *args, score_block b) {
    _Alignas(64) real pairs[2 * MOST_SCORE_ROWS];
    read_line(pairs + MOST_SCORE_ROWS, (char *)b.z, REAL_TYPE, scores_of(&b).row_stride, b.rows);
    memset(pairs, 0, (size_t)b.rows * sizeof(real));
    b.w = &(const fa_weights){.k = 2};
    b.class_major = true;
    b.z = pairs;
    b.z_step = MOST_SCORE_ROWS;
    return write_block(args, FA_UNIT_SOFTMAX, &b);
}

static fa_status predict_block(const fa_predict_args *args, const score_block *b) {
    if (args->require_finite && !scores_are_finite(b)) return FA_NOT_FINITE;
    return args->two_classes ? write_two_classes(args, *b) : write_block(args, args->unit, b);
}

typedef struct {
    const fa_predict_args *args;
    ptrdiff_t block_rows;
} predict_job;

static fa_status predict_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const predict_job *job = context;
    score_block b = {.w = job->args->weights, .x = &job->args->x, .most_rows = job->block_rows};
    fa_status status = open_scores(&b) ? FA_OK : FA_NO_MEMORY;
    for (ptrdiff_t i = begin; i < end && !status; i++) {
        status = compute_scores(&b, i * job->block_rows);
        if (!status) status = predict_block(job->args, &b);
    }
    close_scores(&b);
    return status;
}

static fa_status predict_kernel(const fa_predict_args *args) {
    const fa_weights *w = args->weights;
    if (w->precision != REAL_TYPE || (w->form == FORM_SPARSE) != (args->x.indptr != NULL) ||
        w->n != args->x.values.cols || (unsigned)args->result > FA_TOP ||
        (args->result == FA_TOP &&
         (args->out.cols < 1 || args->out.cols > w->k + !!args->two_classes)) ||
        (args->two_classes && w->k != 1))
        return FA_BAD_ARGUMENT;
    ptrdiff_t rows = args->x.values.rows;
    if (rows < 2) return rows ? predict_task(&(predict_job){args, 1}, 0, 1) : FA_OK;
    predict_job job = {args, block_rows_for(w)};
    /* A few blocks with many classes run in turn, and share each product instead. */
    ptrdiff_t blocks = ceil_div(rows, job.block_rows);
    bool in_turn = (w->form == FORM_TURNED || (w->form == FORM_PANELS && w->k > 8 * w->step)) &&
                   blocks < 4 * fa_get_num_threads();
    return fa_parallel(predict_task, &job, blocks,
                       in_turn ? 0 : (double)job.block_rows * row_cost_ns(w, &args->x));
}
