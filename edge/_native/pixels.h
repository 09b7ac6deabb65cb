/* Every loop that touches camera pixels, once for 8 bits and once for 16.
   Bright drops are made dark by `flip`; the background is stored flipped already. */
#ifndef EDGE_PIXELS_H
#define EDGE_PIXELS_H

#include <math.h>
#include <string.h>
#include "dispatch.h"

#define CHUNK 64
#define SNAP_VISITS 6

typedef struct {
    const char *frame, *background;
    const float *chunk_peaks; /* the brightest background in each chunk of each even row */
    long frame_stride, background_stride;
    int width, height, wide, flip;
    float unlit;    /* a background this dark, or masked to 0, shows nothing */
    float depth;    /* the contrast of a full shadow */
    float curve[3]; /* a cubic from contrast over depth to the share of light blocked */
    float least_contrast;
    float gain, noise, misfit;
} View;

static inline uint32_t pack_flags(const uint8_t *flags) {
    uint32_t bits = 0;
    for (int group = 0; group < 4; group++) {
        uint64_t eight;
        memcpy(&eight, flags + 8 * group, 8);
        bits |= (uint32_t)((eight * 0x0102040810204080ull) >> 56) << (8 * group);
    }
    return bits;
}

#define FRAME_ROW(T, view, y) ((const T *)((view)->frame + (y) * (view)->frame_stride))
#define BACKGROUND_ROW(T, view, y) ((const T *)((view)->background + (y) * (view)->background_stride))

#define PIXEL_KERNELS(T)                                                                                     \
    /* Sets a bit for each darkened pair of pixels. Most chunks are passed over without reading their     */ \
    /* background, which halves the memory traffic. Returns whether any bit is set.                       */ \
    WIDEST_SIMD static int scan_row_##T(const View *view, int y, uint32_t *bits) {                           \
        typedef T Vector __attribute__((vector_size(16), aligned(1), may_alias));                            \
        typedef uint64_t Halves __attribute__((vector_size(16)));                                            \
        const T *row = FRAME_ROW(T, view, y), *background = BACKGROUND_ROW(T, view, y), flip = view->flip;   \
        const int width = view->width, chunks = (width + CHUNK - 1) / CHUNK;                                 \
        const float *peaks = view->chunk_peaks + y / 2 * chunks, top = (T)~0;                                \
        const float gain = view->gain, dimmed = gain * (1 - view->least_contrast);                           \
        const float margin = 3.2f * view->noise, unlit = view->unlit;                                        \
        T limits[chunks];                                                                                    \
        uint32_t any = 0;                                                                                    \
        for (int chunk = 0; chunk < chunks; chunk++)                                                         \
            limits[chunk] = clamp(smaller(dimmed * peaks[chunk], gain * peaks[chunk] - margin) + 1, 0, top); \
        for (int chunk = 0; chunk < chunks; chunk++) {                                                       \
            const T *pixels = row + chunk * CHUNK, *lit = background + chunk * CHUNK;                        \
            T short_pixels[CHUNK], short_lit[CHUNK];                                                         \
            for (unsigned line = 0; line < sizeof(T); line++)                                                \
                __builtin_prefetch((const char *)pixels + 6 * view->frame_stride + 64 * line);               \
            if (width - chunk * CHUNK < CHUNK) {                                                             \
                size_t bytes = (width - chunk * CHUNK) / 2 * 2 * sizeof(T);                                  \
                pixels = memcpy(memset(short_pixels, ~flip, sizeof short_pixels), pixels, bytes);            \
                lit = memcpy(memset(short_lit, 0, sizeof short_lit), lit, bytes);                            \
            }                                                                                                \
            Halves dark = {0, 0};                                                                            \
            for (unsigned part = 0; part < CHUNK * sizeof(T) / 16; part++)                                   \
                dark |= (Halves)((((const Vector *)pixels)[part] ^ flip) < limits[chunk]);                   \
            bits[chunk] = 0;                                                                                 \
            if (!(dark[0] | dark[1])) continue;                                                              \
            uint8_t flags[CHUNK / 2];                                                                        \
            for (int pair = 0; pair < CHUNK / 2; pair++) {                                                   \
                float seen = (T)(pixels[2 * pair] ^ flip) + (T)(pixels[2 * pair + 1] ^ flip);                \
                float expected = lit[2 * pair] + lit[2 * pair + 1];                                          \
                flags[pair] = (seen < smaller(dimmed * expected, gain * expected - 2 * margin)) &            \
                              (expected > 2 * unlit);                                                        \
            }                                                                                                \
            any |= bits[chunk] = pack_flags(flags);                                                          \
        }                                                                                                    \
        return any != 0;                                                                                     \
    }                                                                                                        \
                                                                                                             \
    static inline float blocked_##T(const View *view, T pixel, T lit, float per_gain, float per_depth) {     \
        float contrast = (1 - (T)(pixel ^ view->flip) * per_gain / larger(lit, 1)) * per_depth;              \
        float inside = clamp(contrast, 0, 1);                                                                \
        float share = inside * (view->curve[0] + inside * (view->curve[1] + inside * view->curve[2]));       \
        share += smaller(contrast, 0) * view->curve[0] + larger(contrast - 1, 0);                            \
        return lit > view->unlit ? larger(share, -1) : 0;                                                    \
    }                                                                                                        \
                                                                                                             \
    /* The share of light blocked in a rectangle that lies inside the frame. */                              \
    WIDEST_SIMD static void read_inside_##T(const View *shared, int left, int top, int width, int height,    \
                                            float *restrict out, long stride) {                              \
        const View view = *shared;                                                                           \
        const float per_gain = 1 / view.gain, per_depth = 1 / view.depth;                                    \
        for (int y = top; y < top + height; y++, out += stride) {                                            \
            const T *row = FRAME_ROW(T, &view, y) + left, *lit = BACKGROUND_ROW(T, &view, y) + left;         \
            if (width < LANES)                                                                               \
                for (int x = 0; x < width; x++)                                                              \
                    out[x] = blocked_##T(&view, row[x], lit[x], per_gain, per_depth);                        \
            else                                                                                             \
                for (long next = 0; next < width; next += LANES) {                                           \
                    long x = next + LANES > width ? width - LANES : next;                                    \
                    EACH_LANE out[x + lane] =                                                                \
                        blocked_##T(&view, row[x + lane], lit[x + lane], per_gain, per_depth);               \
                }                                                                                            \
        }                                                                                                    \
    }                                                                                                        \
                                                                                                             \
    /* Compares LANES pixels with their background. Returns 0 where they are unlit. */                       \
    static inline int probe_##T(const View *view, int x, int y, float *gain, float *noise) {                 \
        const T *row = FRAME_ROW(T, view, y) + x, *lit = BACKGROUND_ROW(T, view, y) + x;                     \
        int seen = 0, expected = 0, dark = 0, unlit = view->unlit;                                           \
        float scatter = 0;                                                                                   \
        for (int i = 0; i < LANES; i++)                                                                      \
            seen += (T)(row[i] ^ view->flip), expected += lit[i], dark += lit[i] <= unlit;                   \
        if (dark) return 0;                                                                                  \
        const float ratio = *gain = (float)seen / expected;                                                  \
        _Pragma("omp simd reduction(+ : scatter)") for (int i = 0; i < LANES; i++)                           \
            scatter += fabsf((T)(row[i] ^ view->flip) - ratio * lit[i]);                                     \
        *noise = 1.3f * scatter / LANES;                                                                     \
        return 1;                                                                                            \
    }                                                                                                        \
                                                                                                             \
    WIDEST_SIMD static void read_levels_##T(const View *view, int y, float *restrict levels) {               \
        const T *row = FRAME_ROW(T, view, y), flip = view->flip;                                             \
        const float per_gain = 1 / view->gain;                                                               \
        for (int x = 0, width = view->width; x < width; x++) levels[x] = (T)(row[x] ^ flip) * per_gain;      \
    }                                                                                                        \
                                                                                                             \
    WIDEST_SIMD static void store_row_##T(const float *restrict levels, int width, T *restrict background,   \
                                          float *restrict peaks) {                                           \
        for (int x = 0; x < width; x++) background[x] = clamp(levels[x] + 0.5f, 0, (T)~0);                   \
        for (int start = 0; peaks && start < width; start += CHUNK) {                                        \
            T peak = 0;                                                                                      \
            for (int x = start, end = start + CHUNK < width ? start + CHUNK : width; x < end; x++)           \
                peak = background[x] > peak ? background[x] : peak;                                          \
            peaks[start / CHUNK] = peak;                                                                     \
        }                                                                                                    \
    }

PIXEL_KERNELS(uint8_t)
PIXEL_KERNELS(uint16_t)

#define BY_DEPTH(wide, kernel, ...) ((wide) ? kernel##_uint16_t(__VA_ARGS__) : kernel##_uint8_t(__VA_ARGS__))
#define scan_row(view, ...) BY_DEPTH((view)->wide, scan_row, view, __VA_ARGS__)
#define read_inside(view, ...) BY_DEPTH((view)->wide, read_inside, view, __VA_ARGS__)
#define probe(view, ...) BY_DEPTH((view)->wide, probe, view, __VA_ARGS__)
#define read_levels(view, ...) BY_DEPTH((view)->wide, read_levels, view, __VA_ARGS__)
#define store_row(wide, ...) BY_DEPTH(wide, store_row, __VA_ARGS__)

/* Eases a background row toward what is seen. A passing drop leaves it alone; a change that stays for
   SNAP_VISITS visits is taken whole. Masked pixels are negative and stay so. Returns how many more pixels
   are far brighter than far darker. */
WIDEST_SIMD static int follow_row(const float *restrict seen, int width, float band, float band_share,
                                  float *restrict levels, int8_t *restrict streaks) {
    int brighter = 0;
    for (int x = 0; x < width; x++) {
        float change = levels[x] < 0 ? 0 : seen[x] - levels[x], limit = band + band_share * fabsf(levels[x]);
        int side = (change > limit) - (change < -limit);
        int streak = side * streaks[x] > 0 ? streaks[x] + side : side;
        int snap = streak * side >= SNAP_VISITS;
        levels[x] += change * (snap ? 1 : side ? 0 : 0.0625f);
        streaks[x] = snap ? 0 : streak;
        brighter += side;
    }
    return brighter;
}

/* Each pixel's mean over the rows in which it is near its second brightest, so that even a slow drop that
   covers it most of the time is left out. */
WIDEST_SIMD static void unshadowed_mean(const float *restrict rows, int count, int width, float band,
                                        float band_share, float *restrict levels) {
    for (long next = 0; next < width; next += LANES) {
        long x = next + LANES > width ? width - LANES : next;
        float first[LANES] = {0}, second[LANES] = {0}, sum[LANES] = {0}, taken[LANES] = {0};
        for (long row = 0; row < count; row++) EACH_LANE {
            float level = rows[row * width + x + lane];
            second[lane] = larger(second[lane], smaller(level, first[lane]));
            first[lane] = larger(first[lane], level);
        }
        for (long row = 0; row < count; row++) EACH_LANE {
            float level = rows[row * width + x + lane];
            float near = fabsf(level - second[lane]) <= band + band_share * second[lane];
            sum[lane] += near * level;
            taken[lane] += near;
        }
        EACH_LANE levels[x + lane] = sum[lane] / larger(taken[lane], 1);
    }
}

#endif
