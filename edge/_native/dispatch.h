/* Marks a function to be compiled once for each x86-64 vector width and chosen when the module loads.
   NEON is part of aarch64's baseline, so it needs no choice. */
#ifndef EDGE_DISPATCH_H
#define EDGE_DISPATCH_H

#include <stdint.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define WIDEST_SIMD __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDEST_SIMD __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST_SIMD
#endif

#define LANES 16
#define EACH_LANE _Pragma("omp simd") for (int lane = 0; lane < LANES; lane++)

static inline float larger(float a, float b) { return a > b ? a : b; }
static inline float smaller(float a, float b) { return a < b ? a : b; }
static inline float clamp(float value, float low, float high) { return smaller(larger(value, low), high); }

#endif
