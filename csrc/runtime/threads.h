/* The few things that the pool needs from the operating system. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

typedef struct {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
} monitor;
#define MONITOR_INIT {SRWLOCK_INIT, CONDITION_VARIABLE_INIT}
#define THREAD_RESULT unsigned __stdcall

static inline void monitor_enter(monitor *m) { AcquireSRWLockExclusive(&m->lock); }
static inline void monitor_leave(monitor *m) { ReleaseSRWLockExclusive(&m->lock); }
static inline void monitor_wait(monitor *m) {
    SleepConditionVariableSRW(&m->changed, &m->lock, INFINITE, 0);
}
static inline void monitor_wake(monitor *m) { WakeAllConditionVariable(&m->changed); }
static inline void thread_yield(void) { SwitchToThread(); }
static inline void after_fork_in_child(void (*handler)(void)) { (void)handler; }

static inline bool thread_start(unsigned(__stdcall *body)(void *), void *argument) {
    uintptr_t thread = _beginthreadex(NULL, 0, body, argument, 0, NULL);
    if (thread) CloseHandle((HANDLE)thread);
    return thread != 0;
}

static inline int64_t now_ns(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (int64_t)((double)ticks.QuadPart * 1e9 / (double)rate.QuadPart);
}

#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} monitor;
#define MONITOR_INIT {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}
#define THREAD_RESULT void *

static inline void monitor_enter(monitor *m) { pthread_mutex_lock(&m->lock); }
static inline void monitor_leave(monitor *m) { pthread_mutex_unlock(&m->lock); }
static inline void monitor_wait(monitor *m) { pthread_cond_wait(&m->changed, &m->lock); }
static inline void monitor_wake(monitor *m) { pthread_cond_broadcast(&m->changed); }
static inline void thread_yield(void) { sched_yield(); }
static inline void after_fork_in_child(void (*handler)(void)) {
    pthread_atfork(NULL, NULL, handler);
}

/* The thread is detached, and leaves signals to the program's own threads. */
static inline bool thread_start(void *(*body)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, 2 << 20);
    sigset_t all, caller;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &caller);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &caller, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

static inline int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
#endif

static inline void cpu_relax(void) {
#if defined(__x86_64__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
