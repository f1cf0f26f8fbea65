#pragma once

#include <pthread.h>

/* Holds a mutex until the scope ends. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define LOCK(mutex) __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *held_ = lock_acquire(mutex)

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}
