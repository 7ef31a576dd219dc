// The peer of c_sweeps.py: calls FUNCTION on spans of bit patterns, and prints its wall time.
// With REFERENCE, it also finds the largest error against that float64 function.
// Usage: c_loop THREADS FIRST LAST [FIRST LAST]
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHUNK 65536
#define MOST_THREADS 1024

static uint64_t next, last;
static struct Found { uint32_t checksum; double largest; } found[MOST_THREADS];

static void *work(void *own)
{
    struct Found ours = *(struct Found *)own;
    for (uint64_t at; (at = __atomic_fetch_add(&next, CHUNK, __ATOMIC_RELAXED)) <= last;)
        for (uint64_t end = at + CHUNK <= last ? at + CHUNK : last + 1; at < end; at++) {
            union { uint32_t bits; float value; } x = {at}, y;
            y.value = FUNCTION(x.value);
            ours.checksum += y.bits;
#ifdef REFERENCE
            union { double value; uint64_t bits; } exact = {REFERENCE(x.value)}, per_gap;
            uint64_t field = exact.bits >> 52 & 0x7ff;
            per_gap.bits = (2046 + 23 - (field < 897 ? 897 : field)) << 52;
            double error = fabs(y.value - exact.value) * per_gap.value;
            if (error > ours.largest && isfinite(y.value))
                ours.largest = error;
#endif
        }
    *(struct Found *)own = ours;
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int count, char **words)
{
    int threads = atoi(words[1]) < MOST_THREADS ? atoi(words[1]) : MOST_THREADS;
    pthread_t started[MOST_THREADS];
    double began = now(), largest = 0;
    for (int word = 2; word + 1 < count; word += 2) {
        next = strtoull(words[word], NULL, 0), last = strtoull(words[word + 1], NULL, 0);
        for (int n = 0; n < threads; n++)
            pthread_create(&started[n], NULL, work, &found[n]);
        for (int n = 0; n < threads; n++)
            pthread_join(started[n], NULL);
    }
    for (int n = 0; n < threads; n++)
        largest = fmax(largest, found[n].largest);
    printf("%f %f %u\n", now() - began, largest, found[0].checksum);
}
