// Prints the nanoseconds for each call of MODEL, and of PEER, an expression in x that gives about
// the same result with the host's own arithmetic. The inputs are random, from LOW to HIGH.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { INPUTS = 1 << 16, PASSES = 40, ROUNDS = 15 };

uint32_t MODEL(uint32_t bits);

static uint32_t inputs[INPUTS];
static volatile uint32_t sink;

static uint32_t peer(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    x = PEER;
    memcpy(&bits, &x, sizeof x);
    return bits;
}

// The pointer is volatile, so that neither function is inlined or vectorised.
static double nanoseconds(uint32_t (*volatile function)(uint32_t))
{
    struct timespec start, end;
    uint32_t sum = 0;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int pass = 0; pass < PASSES; pass++)
        for (int i = 0; i < INPUTS; i++)
            sum += function(inputs[i]);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    sink = sum;
    return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / PASSES / INPUTS;
}

int main(void)
{
    double of_model = INFINITY, of_peer = INFINITY;
    for (int i = 0; i < INPUTS; i++) {
        float x = LOW + (HIGH - LOW) * drand48();
        memcpy(&inputs[i], &x, sizeof x);
    }
    for (int round = 0; round < ROUNDS; round++) {
        of_model = fmin(of_model, nanoseconds(MODEL));
        of_peer = fmin(of_peer, nanoseconds(peer));
    }
    printf("%f %f\n", of_model, of_peer);
    return 0;
}
