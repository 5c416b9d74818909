/* A lazy pool for one job at a time. The caller works too, and never waits for a worker that has
 * not joined, so an oversubscribed machine costs little. */
#define _GNU_SOURCE
#include "pool.h"
#include "float_mode.h"
#include "threads.h"
#include <stdatomic.h>

enum {
    SPIN_NS = 250000,        /* how long an idle worker stays awake */
    WORTH_WAKING_NS = 80000, /* a lone job shorter than this ends before a sleeper is of use */
    CHUNK_NS = 10000,
    CHUNKS_PER_SHARE = 32,
    OPEN = 1 << 30 /* set in `members` while workers may join */
};

/* Each thread starts on its own range, which its cache may hold from the last job, and then helps
 * with the others. */
typedef struct {
    _Alignas(64) atomic_ptrdiff_t next;
    ptrdiff_t end;
} share;

static struct {
    _Alignas(64) atomic_uint jobs_posted;
    atomic_int members, threads, status, sleepers;
    fa_task task;
    void *context;
    ptrdiff_t chunk;
    _Alignas(64) atomic_bool busy;
    int workers; /* this and the next belong to whoever holds `busy` */
    int64_t last_job_ns;
    share shares[FA_MAX_THREADS];
} pool;

static monitor idle = MONITOR_INIT;
static _Thread_local bool keeps_to_own_thread;

void fa_keep_to_own_thread(int keeps) { keeps_to_own_thread = keeps; }

static void work(int self) {
    int threads = pool.threads;
    fa_status status = FA_OK;
    for (int i = 0; i < threads; i++) {
        share *range = &pool.shares[(self + i) % threads];
        while (range->next < range->end) {
            ptrdiff_t begin = atomic_fetch_add(&range->next, pool.chunk), end = begin + pool.chunk;
            if (begin < range->end)
                status |= pool.task(pool.context, begin, end < range->end ? end : range->end);
        }
    }
    if (status) pool.status |= status;
}

static void spin_once(unsigned turn) {
    if (turn % 256)
        cpu_relax();
    else
        thread_yield();
}

static void await_job(unsigned seen, int64_t awake_until) {
    for (unsigned turn = 1; pool.jobs_posted == seen; turn++) {
        if (turn % 64 == 0 && now_ns() > awake_until) {
            monitor_enter(&idle);
            pool.sleepers++;
            while (pool.jobs_posted == seen) monitor_wait(&idle);
            pool.sleepers--;
            monitor_leave(&idle);
        }
        spin_once(turn);
    }
}

static bool join_job(void) {
    for (int members = pool.members; members & OPEN;)
        if (atomic_compare_exchange_weak(&pool.members, &members, members + 1)) return true;
    return false;
}

static THREAD_RESULT worker(void *index) {
    int self = (int)(intptr_t)index;
    (void)float_mode_enter();
    for (;;) {
        unsigned seen = pool.jobs_posted;
        if (self < pool.threads && join_job()) {
            if (self < pool.threads) work(self);
            pool.members--;
        }
        await_job(seen, self < pool.threads ? now_ns() + SPIN_NS : 0);
    }
    return 0;
}

/* A child has none of the parent's threads, and may inherit a job or a lock in mid-use. */
static void reset_in_child(void) {
    idle = (monitor)MONITOR_INIT;
    pool.members = pool.sleepers = pool.workers = 0;
    pool.busy = false;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    after_fork_in_child(reset_in_child);
}

static fa_status run_job(fa_task task, void *context, ptrdiff_t count, double total_ns,
                         int threads) {
    ptrdiff_t for_cost = (ptrdiff_t)((double)count * CHUNK_NS / total_ns);
    ptrdiff_t for_count = count / threads / CHUNKS_PER_SHARE;
    pool.chunk = for_cost > for_count ? for_cost + 1 : for_count ? for_count : 1;
    pool.task = task;
    pool.context = context;
    atomic_store_explicit(&pool.status, FA_OK, memory_order_relaxed);
    atomic_store_explicit(&pool.threads, threads, memory_order_relaxed);
    for (int i = 0; i < threads; i++) {
        atomic_store_explicit(&pool.shares[i].next, count * i / threads, memory_order_relaxed);
        pool.shares[i].end = count * (i + 1) / threads;
    }
    atomic_store_explicit(&pool.members, OPEN, memory_order_release);
    pool.jobs_posted++;
    if (pool.sleepers > pool.workers + 1 - threads &&
        (total_ns > WORTH_WAKING_NS || now_ns() - pool.last_job_ns < SPIN_NS)) {
        monitor_enter(&idle);
        monitor_leave(&idle);
        monitor_wake(&idle);
    }
    work(0);
    pool.members -= OPEN;
    for (unsigned turn = 1; pool.members; turn++) spin_once(turn);
    pool.last_job_ns = now_ns();
    return pool.status;
}

fa_status fa_parallel_shared(fa_task task, void *context, ptrdiff_t count, double total_ns) {
    int threads = fa_get_num_threads();
    if (threads > count) threads = (int)count;
    if (threads > total_ns / FA_SHARE_NS) threads = (int)(total_ns / FA_SHARE_NS);
    if (threads < 2 || keeps_to_own_thread || pool.busy || atomic_exchange(&pool.busy, true))
        return task(context, 0, count);
    /* The share of a worker that cannot be started is taken by the others. */
    while (pool.workers < threads - 1 && thread_start(worker, (void *)(intptr_t)(pool.workers + 1)))
        pool.workers++;
    fa_status status = run_job(task, context, count, total_ns, threads);
    pool.busy = false;
    return status;
}
