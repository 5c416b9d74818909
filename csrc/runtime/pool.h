#pragma once
#include "../fastact.h"

typedef fa_status (*fa_task)(void *context, ptrdiff_t begin, ptrdiff_t end);

/* The least work, in nanoseconds, that is worth handing to another thread. */
#define FA_SHARE_NS 2500

/* While set, the calling thread's kernels leave the pool alone. */
void fa_keep_to_own_thread(int keeps);

fa_status fa_parallel_shared(fa_task task, void *context, ptrdiff_t count, double total_ns);

/* Runs `task` over ranges that cover [0, count), and joins their statuses. `item_ns` is a rough
 * cost of one item. It all runs on the caller's thread when it is small or the pool is busy, as it
 * is within another task, so results must not depend on the ranges. */
static inline fa_status fa_parallel(fa_task task, void *context, ptrdiff_t count, double item_ns) {
    double total_ns = (double)count * item_ns;
    if (count < 2 || total_ns < 2 * FA_SHARE_NS) return count ? task(context, 0, count) : FA_OK;
    return fa_parallel_shared(task, context, count, total_ns);
}
