/* fa_loss_and_grad: for each block of rows the scores, the unit's loss and the gradient, while the
 * block is in cache.
 *
 * The rows are cut into slabs by the problem's shape alone, and the slabs are totalled in order, so
 * the number of threads never changes the bits. A large Theta gets a single slab, and the threads
 * then share each product. */
#pragma once
#include "gradient_total.h"
#include "rows.h"

enum { MOST_SLABS = 64, MOST_BLOCK_ROWS = 768 };

typedef struct {
    const fa_loss_and_grad_args *args;
    const fa_weights *w;
    const real *center;
    ptrdiff_t block_rows, blocks, flush_blocks;
    slab_gradients g;
    double losses[MOST_SLABS];
} gradient_job;

/* Replaces the scores with the weighted slopes of their loss, and adds that loss to `total`. */
static fa_status apply_unit(const fa_loss_and_grad_args *args, const score_block *b,
                            double *total) {
    static const row_function losses_by_unit[] = {soft_cross_entropy_rows, sigmoid_loss_rows,
                                                  linear_loss_rows};
    _Alignas(64) real losses[MOST_BLOCK_ROWS];
    _Alignas(64) double wide_losses[MOST_BLOCK_ROWS], weights[MOST_BLOCK_ROWS];
    fa_array z = scores_of(b), y = rows_of(args->y, b->first_row, b->rows);
    fa_array sample_weight = rows_of(args->sample_weight, b->first_row, b->rows);
    row_plan plan;
    plan.job = (row_job){
        .function = args->labels ? label_cross_entropy_rows : losses_by_unit[args->unit],
        .operand = {z, y, z, real_view(losses, b->rows, 1, 1, 1),
                    label_column(args->labels ? args->labels + b->first_row : NULL, z),
                    sample_weight},
        .constants = {.target_keep = 1},
        .target_tolerance = (real)args->target_tolerance,
    };
    if (args->hessian_product) {
        plan.job.function =
            args->unit == FA_UNIT_SOFTMAX ? softmax_backward_rows : sigmoid_backward_rows;
        plan.job.operand[ROW_X] = y;
        plan.job.operand[ROW_Y] = z;
        return run_rows(&plan);
    }
    fa_status status = run_rows(&plan);
    if (status) return status;
    for (ptrdiff_t i = 0; i < b->rows; i++) {
        wide_losses[i] = losses[i];
        weights[i] = 1;
    }
    if (sample_weight.data) {
        read_line(losses, sample_weight.data, sample_weight.type, sample_weight.row_stride,
                  b->rows);
        for (ptrdiff_t i = 0; i < b->rows; i++) {
            weights[i] = losses[i];
            /* No weight cancels an infinite loss, but NaN must still be seen. */
            wide_losses[i] = losses[i] == 0 && wide_losses[i] > 0 ? 0 : wide_losses[i];
        }
    }
    *total += dot_doubles(wide_losses, weights, b->rows);
    return FA_OK;
}

static void add_bias_gradient(const score_block *b, real *bias) {
    ptrdiff_t k = b->w->k, rows = b->rows, step = b->z_step;
    if (b->class_major) {
        zero_padding(b->z, step, k, rows);
        for (ptrdiff_t c = 0; c < k; c++) {
            vec sum = V_ZERO;
            for (ptrdiff_t i = 0; i < rows; i += LANES) sum += v_load(b->z + c * step + i);
            bias[c] += v_reduce(sum, v_add)[0];
        }
    } else {
        static const real one = 1;
        multiply((product_job){
            .c = bias, .a = &one, .b = b->z, .b_step = step, .rows = 1, .cols = k, .depth = rows});
    }
}

static fa_status add_gradient(const score_block *b, real *sum, gradient_layout layout) {
    ptrdiff_t k = b->w->k, n = b->w->n;
    add_bias_gradient(b, sum + layout.bias_at);
    if (b->w->form == FORM_SPARSE)
        return sparse_scatter(&(sparse_job){*b->x, b->first_row, b->rows, k, b->z, sum, b->z_step,
                                            layout.step, false});
    if (b->w->form == FORM_NARROW)
        dots((dots_job){sum, b->z, b->lines, k, n, b->rows, layout.step, b->z_step, b->line_step,
                        b->ahead, depth_block_for(k)});
    else
        multiply_slopes(b, sum, layout.step, 0, k, 0, n);
    return FA_OK;
}

static fa_status sum_slab(gradient_job *job, score_block *b, ptrdiff_t slab) {
    const slab_gradients *g = &job->g;
    size_t size = (size_t)g->layout.size;
    real *sum = memset(g->recent + slab * g->layout.size, 0, size * sizeof(real));
    if (g->earlier) memset(g->earlier + slab * g->layout.size, 0, size * sizeof(double));
    ptrdiff_t first = job->blocks * slab / g->slabs, end = job->blocks * (slab + 1) / g->slabs;
    fa_status status = FA_OK;
    double loss = 0;
    for (ptrdiff_t block = first; block < end && !status; block++) {
        status = compute_scores(b, block * job->block_rows);
        if (!status) status = apply_unit(job->args, b, &loss);
        if (!status) status = add_gradient(b, sum, g->layout);
        if (g->earlier && (block + 1 == end || (block + 1 - first) % job->flush_blocks == 0))
            flush_recent(g, slab);
    }
    job->losses[slab] = loss;
    return status;
}

INLINE score_block gradient_block(const gradient_job *job) {
    return (score_block){.w = job->w,
                         .x = &job->args->x,
                         .center = job->center,
                         .for_gradient = true,
                         .most_rows = job->block_rows};
}

static fa_status slab_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    gradient_job *job = context;
    score_block b = gradient_block(job);
    fa_status status = open_scores(&b) ? FA_OK : FA_NO_MEMORY;
    for (ptrdiff_t slab = begin; slab < end && !status; slab++) status = sum_slab(job, &b, slab);
    close_scores(&b);
    return status;
}

/* A slab costs a few passes over its gradient, so it needs enough rows to pay for them. */
static void plan_slabs(gradient_job *job) {
    const fa_features *x = &job->args->x;
    const fa_weights *w = job->w;
    ptrdiff_t m = x->values.rows, bytes = job->g.layout.size * REAL_SIZE;
    bool sparse = w->form == FORM_SPARSE, is_large = !sparse && bytes > 512 << 10;
    job->block_rows = block_rows_for(w);
    if (is_large)
        job->block_rows = tall_block_rows(w, (w->n + w->k) * REAL_SIZE, MOST_BLOCK_ROWS / 2);
    job->blocks = ceil_div(m, job->block_rows);
    ptrdiff_t depth = sparse ? x->nnz / most(w->n, 1) : m; /* additions to each entry */
    ptrdiff_t slabs = least(job->blocks, depth / (sparse ? 32 : 512));
    slabs = least(slabs, (ptrdiff_t)((double)m * row_cost_ns(w, x) / (4 * FA_SHARE_NS)));
    slabs = least(slabs, most(4 << 20, depth * w->n * REAL_SIZE / 32) / bytes);
    if (depth >= (sparse ? 2 : 128) && job->blocks > 1) slabs = most(slabs, 2);
    for (job->g.slabs = 1; !is_large && 2 * job->g.slabs <= least(slabs, MOST_SLABS);)
        job->g.slabs *= 2;
    job->flush_blocks = sparse ? most(32, 16 * job->blocks / most(depth, 1)) : 32;
}

/* With one block there is nothing to accumulate, so the total takes each piece of the gradient as
 * it is made, and no second Theta is written. */
static fa_status sum_lone_block(const gradient_job *job) {
    score_block b = gradient_block(job);
    ptrdiff_t size = padded(job->w->k);
    slab_gradients g = {
        .layout = {.size = size}, .slabs = 1, .recent = allocate_reals(size), .lone = &b};
    fa_status status = open_scores(&b) && g.recent ? compute_scores(&b, 0) : FA_NO_MEMORY;
    *job->args->loss = 0;
    if (!status) status = apply_unit(job->args, &b, job->args->loss);
    if (!status) {
        add_bias_gradient(&b, memset(g.recent, 0, (size_t)size * sizeof(real)));
        status = total_gradient(&g, job->args);
    }
    close_scores(&b);
    fa_free(g.recent);
    return status;
}

static fa_status sum_slabs(gradient_job *job) {
    const fa_loss_and_grad_args *args = job->args;
    slab_gradients *g = &job->g;
    g->layout = layout_for(job->w);
    plan_slabs(job);
    if (job->blocks == 1 && job->w->form != FORM_NARROW && job->w->form != FORM_SPARSE)
        return sum_lone_block(job);
    bool flushes = FA_BITS == 32 && ceil_div(job->blocks, g->slabs) > job->flush_blocks;
    g->recent = allocate_reals(g->slabs * g->layout.size);
    g->earlier = flushes ? fa_allocate(g->slabs * g->layout.size, sizeof(double)) : NULL;
    double slab_ns =
        2 * row_cost_ns(job->w, &args->x) * (double)args->x.values.rows / (double)g->slabs;
    fa_status status = !g->recent || (flushes && !g->earlier)
                           ? FA_NO_MEMORY
                           : fa_parallel(slab_task, job, g->slabs, slab_ns);
    if (!status) {
        *args->loss = 0;
        for (ptrdiff_t slab = 0; slab < g->slabs; slab++) *args->loss += job->losses[slab];
        status = total_gradient(g, args);
    }
    fa_free(g->recent);
    fa_free(g->earlier);
    return status;
}

/* Subtracts W center from the bias. */
static fa_status shift_bias(fa_weights *w, const real *center) {
    fa_features row = {.values = real_view(center, 1, w->n, w->n, 1)};
    score_block b = {.w = w, .x = &row, .most_rows = 1};
    if (!open_scores(&b)) return FA_NO_MEMORY;
    fa_status status = FA_OK;
    if (w->form == FORM_SPARSE) {
        for (ptrdiff_t c = 0; c < w->k; c += 4 * LANES) {
            vec sums[4] = {0};
            int lanes[4];
            UNROLLED (int i = 0; i < 4; i++) lanes[i] = (int)clamp(w->k - c - i * LANES, 0, LANES);
            for (ptrdiff_t j = 0; j < w->n; j++)
                UNROLLED (int i = 0; i < 4; i++)
                    if (lanes[i])
                        sums[i] +=
                            v_load_part(w->lines + j * w->step + c + i * LANES, lanes[i], V_ZERO) *
                            center[j];
            UNROLLED (int i = 0; i < 4; i++)
                if (lanes[i])
                    v_store(b.z + c + i * LANES, v_load(w->bias + c + i * LANES) + sums[i]);
        }
    } else {
        status = compute_scores(&b, 0);
    }
    for (ptrdiff_t c = 0; c < w->k; c++)
        w->bias[c] = 2 * w->bias[c] - b.z[b.class_major ? c * b.z_step : c];
    close_scores(&b);
    return status;
}

static fa_status loss_and_grad_kernel(const fa_loss_and_grad_args *args) {
    ptrdiff_t n = args->x.values.cols;
    if (args->theta.rows < 1 || args->theta.cols != n + 1 ||
        (unsigned)args->unit > FA_UNIT_LINEAR || (unsigned)args->theta.type > FA_F64 ||
        args->grad.type != args->theta.type)
        return FA_BAD_ARGUMENT;
    if (!args->x.values.rows) {
        *args->loss = 0;
        return total_gradient(&(slab_gradients){0}, args);
    }
    fa_weights *w = pack_weights(&(fa_pack_args){.theta = args->theta,
                                                 .sparse = args->x.indptr != NULL,
                                                 .one_use_rows = args->x.values.rows});
    real *center = args->center ? allocate_reals(padded(n)) : NULL;
    fa_status status = !w || (args->center && !center) ? FA_NO_MEMORY : FA_OK;
    if (center && !status) {
        read_line(center, (const char *)args->center, FA_F64, sizeof(double), n);
        zero_padding(center, 0, 1, n);
        if (!centers_rows(args)) status = shift_bias(w, center);
    }
    if (!status)
        status = sum_slabs(
            &(gradient_job){.args = args, .w = w, .center = centers_rows(args) ? center : NULL});
    fa_free(center);
    fa_free(w);
    return status;
}
