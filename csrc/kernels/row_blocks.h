/* Cuts a row function's operands into blocks of rows, and long rows into segments; stages what is
 * not laid out for the walk; and shares the pieces between threads. */
#pragma once
#include "stage.h"
#include "walk.h"

enum {
    SEGMENT = 8192,
    TERMS_LIMIT = 32 * LANES,
    TILE_ENTRIES = 16384 / sizeof(real),       /* stays in the first-level cache between passes */
    WIDE_TILE_ENTRIES = 262144 / sizeof(real), /* and this in the second */
};

/* The first three are staged as tiles. The rest have one column. */
enum { ROW_X, ROW_Y, ROW_OUT, ROW_REDUCED, ROW_LABELS, ROW_WEIGHTS, ROW_OPERANDS };

typedef struct row_block row_block;
typedef fa_status (*row_function)(row_block *);

typedef struct {
    row_function function;
    fa_array operand[ROW_OPERANDS];
    bool y_is_mask, tempered;
    row_constants constants;
    const int64_t *ignored_label;
    real target_tolerance;
} row_job;

typedef struct {
    row_job job;
    bool across, staged[ROW_OUT + 1], stages_terms, prefetches;
    ptrdiff_t block_rows, blocks_per_batch, segments;
    ptrdiff_t stage_step, stage_size, stages;
} row_plan;

struct row_block {
    const row_plan *plan;
    const row_job *job;
    ptrdiff_t batch, first_row, rows;
    tile whole; /* open throughout, when a row is one segment */
    row_pass term_pass;
    bool keeps_terms;
    fa_status status;
    row_facts facts;
};

#define EACH_ROW_VECTOR(i, block) for (ptrdiff_t i = 0; i < (block)->rows; i += LANES)

INLINE fa_array block_operand(const row_block *b, int which) {
    return rows_of(batch_of(b->job->operand[which], b->batch), b->first_row, b->rows);
}

INLINE fa_array tile_lines(const row_block *b, const tile *t, int which) {
    fa_array part = cols_of(block_operand(b, which), t->first_col, t->cols);
    return t->across ? transposed(part) : part;
}

INLINE outcome excluding_input(const entry *e) {
    return (outcome){.out = v_select(v_equal(e->y, V_ZERO), -V_INF, e->x)};
}
ROW_PASS(exclude_inputs, excluding_input, STORES | USES_Y)

INLINE outcome excluding_output(const entry *e) {
    return (outcome){.out = v_select(v_equal(e->y, V_ZERO), v_splat(e->constants.excluded), e->x)};
}
ROW_PASS(exclude_outputs, excluding_output, STORES | USES_Y)

INLINE real *open_operand(const row_block *b, const tile *t, int which, real *stage,
                          ptrdiff_t *step) {
    fa_array lines = tile_lines(b, t, which);
    if (!b->plan->staged[which]) {
        *step = lines.row_stride / REAL_SIZE;
        return lines.data;
    }
    *step = b->plan->stage_step;
    if (which != ROW_OUT) stage_in(stage, *step, lines);
    return stage;
}

/* Where an operand's next block starts. */
INLINE uintptr_t upcoming(const row_block *b, const tile *t, int which) {
    fa_array a = block_operand(b, which);
    if (!a.data || b->plan->staged[which]) return (uintptr_t)t->x;
    return (uintptr_t)address(a, 0, t->first_col) + (uintptr_t)(b->plan->block_rows * a.row_stride);
}

/* A staged output shares the first stage with x: every row function can work in place. */
static void open_tile(row_block *b, tile *t, ptrdiff_t segment, real *stage) {
    const row_plan *plan = b->plan;
    t->rows = b->rows;
    t->first_col = segment * SEGMENT;
    t->cols = least(SEGMENT, b->job->operand[ROW_X].cols - t->first_col);
    t->across = plan->across;
    t->constants = b->job->constants;
    t->x = open_operand(b, t, ROW_X, stage, &t->x_step);
    t->y = open_operand(b, t, ROW_Y, stage ? stage + plan->stage_size : NULL, &t->y_step);
    t->out = open_operand(b, t, ROW_OUT, stage, &t->out_step);
    t->terms = plan->stages_terms ? stage : t->out;
    t->terms_step = plan->stages_terms ? plan->stage_step : t->out_step;
    t->keeps_terms = b->keeps_terms;
    if (!b->job->tempered)
        t->constants.cooling[0] = t->constants.cooling[1] = t->constants.cooling[2] = 1;
    for (int i = ROW_X; i <= ROW_OUT; i++)
        t->upcoming[i] = plan->prefetches ? upcoming(b, t, i) : 0;
    if (b->job->y_is_mask) {
        tile masking = *t;
        t->x = masking.out = stage;
        t->x_step = masking.out_step = plan->stage_step;
        exclude_inputs(&masking, &b->facts, b->facts.sum, b->facts.count);
    }
}

static void close_tile(row_block *b, const tile *t) {
    if (!b->job->operand[ROW_OUT].data) return;
    if (b->job->y_is_mask) {
        tile masking = *t;
        masking.x = t->out;
        masking.x_step = t->out_step;
        exclude_outputs(&masking, &b->facts, b->facts.sum, b->facts.count);
    }
    if (b->plan->staged[ROW_OUT]) stage_out(tile_lines(b, t, ROW_OUT), t->out, t->out_step);
}

INLINE bool allocate_stages(const row_plan *plan, real **stage) {
    *stage = plan->stages ? allocate_reals(plan->stages * plan->stage_size) : NULL;
    return *stage || !plan->stages;
}

typedef struct {
    row_block *block;
    row_pass first, second;
    bool closes;
    real *results; /* totals then counts, for each segment */
} segment_job;

static fa_status segment_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const segment_job *job = context;
    row_block *b = job->block;
    real *stage;
    if (!allocate_stages(b->plan, &stage)) return FA_NO_MEMORY;
    for (ptrdiff_t segment = begin; segment < end; segment++) {
        real *totals = job->results + 2 * segment * padded(b->rows);
        real *counts = totals + padded(b->rows);
        tile t;
        open_tile(b, &t, segment, stage);
        job->first(&t, &b->facts, totals, counts);
        if (job->second) job->second(&t, &b->facts, totals, counts);
        if (job->closes) close_tile(b, &t);
    }
    fa_free(stage);
    return FA_OK;
}

#define ENTRY_NS (2.5 / LANES)

OUTLINE void run_segments(segment_job job, int does, real *totals, real *counts) {
    row_block *b = job.block;
    ptrdiff_t segments = b->plan->segments, width = padded(b->rows);
    job.results = allocate_reals(2 * segments * width);
    b->status |= !job.results ? FA_NO_MEMORY
                              : fa_parallel(segment_task, &job, segments,
                                            (double)b->rows * SEGMENT * ENTRY_NS / 2);
    const walker w = {.does = does};
    if (does)
        EACH_ROW_VECTOR (i, b) {
            running_sum total = {neutral(&w), V_ZERO}, count = {V_ZERO, V_ZERO};
            for (ptrdiff_t s = 0; s < segments && !b->status; s++) {
                accumulate(&w, &total, v_load(job.results + 2 * s * width + i), false);
                if (does & COUNTS) sum_add(&count, v_load(job.results + (2 * s + 1) * width + i));
            }
            v_store(totals + i, settled(&w, total));
            if (does & COUNTS) v_store(counts + i, sum_value(count));
        }
    fa_free(job.results);
}

/* Runs a reducing pass over whole rows. `does` says how its segments' results combine. */
INLINE void reduce_rows(row_block *b, row_pass pass, int does, real *totals) {
    if (b->plan->segments == 1)
        pass(&b->whole, &b->facts, totals, b->facts.count);
    else
        run_segments((segment_job){.block = b, .first = pass}, does, totals, b->facts.count);
}

/* The same, for a pass that also finishes the output. */
INLINE void reduce_and_write_rows(row_block *b, row_pass pass, int does, real *totals) {
    if (b->plan->segments > 1) {
        run_segments((segment_job){b, pass, NULL, true, NULL}, does, totals, b->facts.count);
        return;
    }
    pass(&b->whole, &b->facts, totals, b->facts.count);
    close_tile(b, &b->whole);
}

/* Whether it is both possible and cheaper to carry the terms from one pass to the next. */
INLINE bool can_keep_terms(const row_block *b) {
    return b->plan->segments == 1 ||
           (!b->plan->stages && b->rows * b->plan->segments * SEGMENT * REAL_SIZE <= 4 << 20);
}

/* Runs the pass or two that finish the output. */
INLINE void write_rows(row_block *b, row_pass first, row_pass second) {
    if (b->plan->segments > 1) {
        run_segments((segment_job){b, first, second, true, NULL}, 0, NULL, NULL);
        return;
    }
    first(&b->whole, &b->facts, b->facts.sum, b->facts.count);
    if (second) second(&b->whole, &b->facts, b->facts.sum, b->facts.count);
    close_tile(b, &b->whole);
}

INLINE void write_reduced(const row_block *b, const real *values) {
    fa_array to = block_operand(b, ROW_REDUCED);
    if (to.data) write_line(to.data, values, to.type, to.row_stride, b->rows);
}

static fa_status block_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const row_plan *plan = context;
    const fa_array *x = &plan->job.operand[ROW_X];
    row_block b;
    b.plan = plan;
    b.job = &plan->job;
    b.status = FA_OK;
    b.keeps_terms = false;
    real *stage = NULL;
    if (plan->segments == 1 && !allocate_stages(plan, &stage)) return FA_NO_MEMORY;
    /* Blocks that are neighbours in memory come one after another. */
    bool batch_major = magnitude(x->batch_stride) >= magnitude(x->row_stride);
    for (ptrdiff_t i = begin; i < end && !b.status; i++) {
        b.batch = x->batches == 1 ? 0 : batch_major ? i / plan->blocks_per_batch : i % x->batches;
        b.first_row = plan->block_rows * (x->batches == 1 ? i
                                          : batch_major   ? i % plan->blocks_per_batch
                                                          : i / x->batches);
        b.rows = least(plan->block_rows, x->rows - b.first_row);
        if (plan->segments == 1) open_tile(&b, &b.whole, 0, stage);
        fa_status status = plan->job.function(&b);
        b.status |= status;
    }
    fa_free(stage);
    return b.status;
}

INLINE void swap_batches_with_rows(fa_array *a) {
    *a = (fa_array){a->data, a->type,       a->rows,         a->batches,
                    a->cols, a->row_stride, a->batch_stride, a->col_stride};
}

/* Completes a plan whose job is filled in, and runs it. */
static fa_status run_rows(row_plan *plan) {
    fa_array *operand = plan->job.operand;
    const fa_array *x = &operand[ROW_X], *lead = operand[ROW_OUT].data ? &operand[ROW_OUT] : x;
    if (!x->batches || !x->rows) return FA_OK;
    if (x->batches > x->rows && x->rows < LANES / 2 + (x->rows * x->cols < 16 * LANES) * LANES)
        for (int i = 0; i < ROW_OPERANDS; i++) swap_batches_with_rows(&operand[i]);
    ptrdiff_t rows = x->rows, cols = least(x->cols, SEGMENT);
    bool interleaved = rows > 1 && magnitude(lead->row_stride) < magnitude(lead->col_stride);
    plan->across = cols <= SHORT_ROW || (interleaved && rows >= LANES / 2);
    plan->segments = most(1, ceil_div(x->cols, SEGMENT));
    plan->stages = plan->job.y_is_mask;
    for (int i = ROW_X; i <= ROW_OUT; i++) {
        plan->staged[i] =
            operand[i].data && !is_direct(plan->across ? transposed(operand[i]) : operand[i]);
        if (plan->staged[i]) plan->stages = most(plan->stages, i == ROW_Y ? 2 : 1);
    }

    /* In `out`, a row's masked last store would hold up the load of the next row's start. */
    plan->stages_terms = !plan->across && cols < TERMS_LIMIT && rows > 1 &&
                         lead->row_stride % V_BYTES && operand[ROW_OUT].data;
    plan->stages = most(plan->stages, plan->stages_terms);

    /* From memory, short turns keep the reads and the writes overlapped. */
    bool is_large = x->batches * rows * x->cols * REAL_SIZE > 1 << 20;
    bool is_halved = operand[ROW_Y].data && (plan->across || is_large);
    ptrdiff_t entries = is_halved ? TILE_ENTRIES / 2 : TILE_ENTRIES;
    ptrdiff_t block = rows * cols <= entries ? BLOCK_ROWS : entries / cols;
    if (plan->across && interleaved) /* long runs of neighbouring rows stream best */
        block = most(WIDE_TILE_ENTRIES / most(cols, 1), plan->stages ? 64 : BLOCK_ROWS / 2);
    else if (interleaved)
        block = rows;
    plan->block_rows = least(clamp(block >= LANES ? block & -LANES : block, 1, BLOCK_ROWS), rows);
    plan->blocks_per_batch = plan->block_rows == rows ? 1 : ceil_div(rows, plan->block_rows);
    plan->stage_step = line_step(plan->across ? plan->block_rows : cols);
    plan->stage_size = plan->stage_step * (plan->across ? cols : plan->block_rows);

    plan->prefetches =
        plan->block_rows * x->cols * REAL_SIZE <= 512 << 10 && is_large && !plan->staged[ROW_X];

    /* A few blocks of long rows run in turn, and share their segments instead. */
    ptrdiff_t blocks = x->batches * plan->blocks_per_batch;
    bool in_turn = plan->segments > 1 && blocks < 4 * fa_get_num_threads();
    double block_ns = (double)plan->block_rows * (double)(x->cols + 4) * ENTRY_NS;
    return fa_parallel(block_task, plan, blocks, in_turn ? 0 : block_ns);
}
