/* fa_rows: from the public arguments to a row job. */
#pragma once
#include "row_losses.h"

/* Splits 1 / temperature into three factors that each fit a real. The first scales the entries, so
 * that their difference neither overflows nor underflows where the temperature brings it back. */
static void set_cooling(real factor[3], double temperature) {
    const double limit = BY_PRECISION(0x1p100, 0x1p600);
    double first = temperature > 1 ? 0.5 : temperature < 0x1p-60 ? 0x1p60 : 1;
    double divisor = temperature * first;
    double second = divisor > limit ? 1 / limit : divisor < 1 / limit ? limit : 1;
    double third = 1 / (divisor * second);
    factor[0] = (real)first;
    factor[1] = (real)second;
    factor[2] = (real)(third > limit ? limit : third < 1 / limit ? 1 / limit : third);
}

INLINE fa_array label_column(const int64_t *labels, fa_array x) {
    return (fa_array){(void *)labels, FA_I64, x.batches, x.rows, 1, x.rows * 8, 8, 8};
}

static fa_status rows_kernel(const fa_rows_args *args) {
    static const row_function functions[FA_ROW_FUNCTIONS] = {
        [FA_SOFTMAX] = softmax_rows,
        [FA_LOG_SOFTMAX] = log_softmax_rows,
        [FA_LOGSUMEXP] = logsumexp_rows,
        [FA_SOFTMAX_BACKWARD] = softmax_backward_rows,
        [FA_LOG_SOFTMAX_BACKWARD] = log_softmax_backward_rows,
        [FA_CROSS_ENTROPY] = soft_cross_entropy_rows,
    };
    if ((unsigned)args->function >= FA_ROW_FUNCTIONS || !(args->temperature >= 0))
        return FA_BAD_ARGUMENT;
    bool is_loss = args->function == FA_CROSS_ENTROPY, has_labels = is_loss && args->labels;
    bool masked = args->function <= FA_LOGSUMEXP && args->where.data;
    if (!is_loss && args->function != FA_LOGSUMEXP && !args->x.cols) return FA_OK;
    row_plan plan;
    plan.job = (row_job){
        .function = has_labels ? label_cross_entropy_rows : functions[args->function],
        .operand = {args->x, masked ? args->where : args->y, args->out, args->reduced,
                    label_column(args->labels, args->x)},
        .y_is_mask = masked,
        .tempered = args->temperature != 0 && args->temperature != 1,
        .constants = {.target_keep = (real)(1 - args->label_smoothing),
                      .target_floor = (real)(args->label_smoothing / (double)most(args->x.cols, 1)),
                      .excluded = args->function == FA_SOFTMAX ? 0 : -__builtin_inff()},
        .ignored_label = args->ignored_label,
        .target_tolerance = (real)args->target_tolerance,
    };
    if (plan.job.tempered) set_cooling(plan.job.constants.cooling, args->temperature);
    return run_rows(&plan);
}
