"""Shifting the clock that tests see, to find the ids and the results that depend on the date."""

from __future__ import annotations

import subprocess
import time
from pathlib import Path

_LIBRARY_SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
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

/* The kernel stamps files with the true time, so the stamps made during this run are moved on. */
static int shifted_stat(int folder, const char *path, struct stat *found, int flags) {
    int status = syscall(SYS_newfstatat, folder, path, found, flags);
    struct timespec *stamps[] = {&found->st_atim, &found->st_mtim, &found->st_ctim};
    for (int at = 0; !status && at < 3; at++)
        if (stamps[at]->tv_sec >= STARTED && stamps[at]->tv_sec <= time(0) - SHIFT + 1)
            stamps[at]->tv_sec += SHIFT;
    return status;
}

/* Each call has four names: with and without 64, and with an older libc's version argument. */
#define ALIAS(name, parameters, ...) \
    int our_##name parameters __asm__(#name); \
    int our_##name parameters { return shifted_stat(__VA_ARGS__); }
#define CALLS(end) \
    ALIAS(stat##end, (const char *p, void *s), AT_FDCWD, p, s, 0) \
    ALIAS(lstat##end, (const char *p, void *s), AT_FDCWD, p, s, AT_SYMLINK_NOFOLLOW) \
    ALIAS(fstat##end, (int f, void *s), f, "", s, AT_EMPTY_PATH) \
    ALIAS(fstatat##end, (int f, const char *p, void *s, int o), f, p, s, o) \
    ALIAS(__xstat##end, (int v, const char *p, void *s), AT_FDCWD, p, s, 0) \
    ALIAS(__lxstat##end, (int v, const char *p, void *s), AT_FDCWD, p, s, AT_SYMLINK_NOFOLLOW) \
    ALIAS(__fxstat##end, (int v, int f, void *s), f, "", s, AT_EMPTY_PATH) \
    ALIAS(__fxstatat##end, (int v, int f, const char *p, void *s, int o), f, p, s, o)
CALLS()
CALLS(64)
"""


def shifted_by(seconds: int, folder: Path) -> dict[str, str]:
    """Compile a preload library into a folder, and return the variables that shift the clock."""
    if not seconds:
        return {}
    library = folder / "clock.so"
    command = ["/usr/bin/gcc", "-shared", "-fPIC", "-xc", "-", "-ldl"]
    command += [f"-DSHIFT={seconds}", f"-DSTARTED={int(time.time())}"]
    subprocess.run([*command, "-o", library], input=_LIBRARY_SOURCE.encode(), check=True)
    return {"LD_PRELOAD": str(library)}
