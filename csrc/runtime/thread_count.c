/* How many threads to use: the caller's choice, else the environment's, else the CPUs at hand. */
#define _GNU_SOURCE
#include "../fastact.h"
#include "threads.h"
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef _WIN32
#include <unistd.h>
#endif

#ifdef __linux__
/* Reads up to two numbers from a cgroup's file. Those that it lacks stay as they are. */
static void read_numbers(const char *mount, const char *group, const char *name, long *first,
                         long *second) {
    char path[1200];
    snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
    FILE *file = fopen(path, "re");
    if (!file) return;
    if (fscanf(file, "%ld %ld", first, second) < 1) *first = 0;
    fclose(file);
}

/* The tightest quota on a group or its ancestors. A container sees its own group as the root. */
static long within_quota(long cpus, char *group) {
    for (;;) {
        long quota = 0, period = 0, unused;
        read_numbers("/sys/fs/cgroup", group, "cpu.max", &quota, &period);
        read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", &quota, &unused);
        read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", &period, &unused);
        if (quota > 0 && period > 0 && (quota - 1) / period < cpus) cpus = (quota - 1) / period + 1;
        char *parent_end = strrchr(group, '/');
        if (!parent_end) return cpus;
        *parent_end = '\0';
    }
}

static long usable_cpus(void) {
    cpu_set_t set;
    long cpus =
        sched_getaffinity(0, sizeof set, &set) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&set);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) return cpus;
    for (char line[1024]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = strchr(line, '/');
        if (group && (strstr(line, "::") || strstr(line, "cpu,") || strstr(line, "cpu:")))
            cpus = within_quota(cpus, group);
    }
    fclose(groups);
    return cpus;
}
#elif defined(_WIN32)
static long usable_cpus(void) {
    DWORD_PTR process, system;
    return GetProcessAffinityMask(GetCurrentProcess(), &process, &system)
               ? __builtin_popcountll(process)
               : 1;
}
#else
static long usable_cpus(void) { return sysconf(_SC_NPROCESSORS_ONLN); }
#endif

static int default_count(void) {
    const char *variables[] = {"FASTACT_NUM_THREADS", "OMP_NUM_THREADS"};
    long count = 0;
    for (int i = 0; i < 2 && count < 1; i++) {
        const char *value = getenv(variables[i]);
        if (value) count = strtol(value, NULL, 10);
    }
    if (count < 1) count = usable_cpus();
    return count < 1 ? 1 : count > FA_MAX_THREADS ? FA_MAX_THREADS : (int)count;
}

static atomic_int thread_count; /* 0 until first needed */

int fa_get_num_threads(void) {
    int unset = 0;
    if (!thread_count) atomic_compare_exchange_strong(&thread_count, &unset, default_count());
    return thread_count;
}

fa_status fa_set_num_threads(int count) {
    if (count < 1 || count > FA_MAX_THREADS) return FA_BAD_ARGUMENT;
    thread_count = count;
    return FA_OK;
}
