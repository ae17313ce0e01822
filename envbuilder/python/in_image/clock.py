"""Running tests on another day, to find the ids and the results that depend on the date."""

from __future__ import annotations

import subprocess
from pathlib import Path

_SOURCE = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int status = real(clock, now);
    if (!status && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        now->tv_sec += SHIFT;
    return status;
}

int gettimeofday(struct timeval *now, void *zone) {
    int status = syscall(SYS_gettimeofday, now, zone);
    if (!status && now) now->tv_sec += SHIFT;
    return status;
}

time_t time(time_t *copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy) *copy = now.tv_sec;
    return now.tv_sec;
}

/* The kernel keeps the true time, so a deadline is moved back. A small one counts from boot. */
static struct timespec moved_back(struct timespec deadline) {
    if (deadline.tv_sec > 1000000000) deadline.tv_sec -= SHIFT;
    return deadline;
}

int sem_timedwait(void *semaphore, const struct timespec *deadline) {
    static int (*real)(void *, const struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "sem_timedwait");
    struct timespec until = moved_back(*deadline);
    return real(semaphore, &until);
}

int pthread_cond_timedwait(void *condition, void *mutex, const struct timespec *deadline) {
    static int (*real)(void *, void *, const struct timespec *);
    if (!real) real = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    if (!real) real = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
    struct timespec until = moved_back(*deadline);
    return real(condition, mutex, &until);
}
"""


def shifted_by(seconds: int, folder: Path) -> dict[str, str]:
    """Return the variables under which a program finds the clock so far ahead."""
    if not seconds:
        return {}
    library = folder / "clock.so"
    command = ["/usr/bin/gcc", "-shared", "-fPIC", f"-DSHIFT={seconds}", "-xc", "-", "-ldl"]
    subprocess.run([*command, "-o", library], input=_SOURCE.encode(), check=True)
    return {"LD_PRELOAD": str(library)}
