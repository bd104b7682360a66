/* Closes descriptors in the background. Closing a link takes its probes off at once, and then waits out a
 * grace period in the kernel; many threads can all wait for the same one. */
#pragma once

#include "base/vec.h"

#include <pthread.h>

struct closer {
    pthread_mutex_t lock;
    pthread_cond_t idle;
    VEC(int) waiting;
    size_t threads;
};

#define CLOSER_INIT                                                         \
    {                                                                       \
        .lock = PTHREAD_MUTEX_INITIALIZER, .idle = PTHREAD_COND_INITIALIZER \
    }

/* Takes the descriptors over. The closer must stay where it is until closer_wait has returned. */
void closer_add(struct closer *closer, const int *fds, size_t count);
/* Returns once all are closed. It then holds no resources, and can be used again. */
void closer_wait(struct closer *closer);
