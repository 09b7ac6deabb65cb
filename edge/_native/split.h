/* Lists, for each blob of a stain map, the ways to read it: as one drop, or as two, three or more ellipses. */
#pragma once

#include "seeds.h"

#define SMALLEST_PAIR_PX 7.0f
#define PLAIN_COST TUNE[14]
/* A member worth less than the first is dropped unasked, and one worth more than the last never is. A blob of
   more than MAX_RUNGS members is not put to the classifier one member at a time: it keeps those of FAIR_WORTH. */
#define NO_WORTH TUNE[6]
#define FAIR_WORTH TUNE[7]
#define SURE_WORTH TUNE[8]

enum { MAX_RUNGS = 8, MAX_PINHOLES = 4 };

typedef struct {
    double x_px, y_px, area_px, major_px, minor_px, angle_rad, touches_border;
} Stain;

typedef struct {
    float worth, loss, relief, radius, shown, apart;
} Weakest;

/* In the order of FEATURES in split.pyx. */
typedef struct {
    float shape[SHAPE_FEATURES], sharpness, border_share, holes, hole_share, whole_ovalness, whole_cost;
    float stains, holes_ignored, mean_cost, misfit_px, worst_misfit, most_oval, least_shown, least_radius;
    Weakest weakest, last_dropped;
    float excess_cost;
} Features;

/* Stains from `first` on. A blob that is plainly one drop has no reading. */
typedef struct {
    int32_t blob, first, count;
} Reading;

typedef struct {
    StainMap map;
    /* The results. `wholes` has each blob as one stain, and `parts` the stains of the readings that split. */
    List runs, wholes, parts, readings, features;
    List crossings, points, loop_ends, slots, depths;
    Cluster cluster;
    uint8_t *passed;
    Point origin;
} Splitting;

static Stain as_stain(Point origin, Point centre, double area, double xx, double xy, double yy, bool at_border) {
    double mean = (xx + yy) / 2, spread = sqrt((xx - yy) * (xx - yy) / 4 + xy * xy);
    double aspect = sqrt((mean + spread + 1e-9) / (fmax(mean - spread, 0) + 1e-9));
    double major = 2 * sqrt(area / PI_F * aspect);
    return (Stain){(double)origin.x + centre.x, (double)origin.y + centre.y, area, major, major / aspect,
                   atan2f(2 * xy, xx - yy) / 2, at_border};
}

static inline bool is_outside(const Splitting *s, float x, float y) {
    x += s->origin.x, y += s->origin.y;
    return x < 0 || y < 0 || x > s->map.width - 1 || y > s->map.height - 1;
}

static inline float share_shown(const Member *member) {
    return member->sums.n / (2 * PI_F * member->ellipse.radius);
}

static bool add_reading(Splitting *s, const Features *features, int first, int count) {
    Reading *reading = EXTEND(&s->readings, 1, Reading);
    Features *row = EXTEND(&s->features, 1, Features);
    if (!reading || !row) return false;
    *reading = (Reading){s->wholes.count - 1, first, count}, *row = *features;
    return true;
}

static void describe_fit(const Cluster *c, Features *f) {
    f->stains = c->living, f->least_shown = f->least_radius = FAR;
    f->mean_cost = f->misfit_px = f->worst_misfit = f->most_oval = 0;
    EACH_LIVING(member, c) {
        const Ellipse *e = &member->ellipse;
        f->mean_cost += e->cost / c->living;
        f->misfit_px += e->misfit * member->sums.n / c->count;
        f->worst_misfit = larger(f->worst_misfit, sqrtf(e->misfit) / e->radius);
        f->most_oval = larger(f->most_oval, e->ovalness);
        f->least_shown = smaller(f->least_shown, share_shown(member));
        f->least_radius = smaller(f->least_radius, e->radius);
    }
    f->misfit_px = sqrtf(f->misfit_px);
}

static bool add_parts(Splitting *s, const Features *features) {
    const Cluster *c = &s->cluster;
    if (!add_reading(s, features, s->parts.count, c->living)) return false;
    Stain *part = EXTEND(&s->parts, c->living, Stain);
    if (!part) return false;
    EACH_LIVING(member, c) {
        const Ellipse *e = &member->ellipse;
        Point half = half_extent(e);
        bool cut = features->border_share > 0 && (is_outside(s, e->centre.x - half.x, e->centre.y - half.y) ||
                                                  is_outside(s, e->centre.x + half.x, e->centre.y + half.y));
        *part = as_stain(s->origin, e->centre, PI_F * square(e->radius), e->yy, -e->xy, e->xx, cut);
        part->x_px = fmin(fmax(part->x_px, 0), s->map.width - 1);
        part->y_px = fmin(fmax(part->y_px, 0), s->map.height - 1);
        part++;
    }
    return true;
}

/* Lays out the first `loops` outlines of the blob: the outer one, and then its holes. */
static bool lay_out_loops(Splitting *s, int loops) {
    const Point *points = s->points.items;
    int count = ((int32_t *)s->loop_ends.items)[loops - 1];
    int32_t *slots = SCRATCH(&s->slots, count, int32_t);
    if (!slots) return false;
    for (int i = 0; i < count; i++) slots[i] = -is_outside(s, points[i].x, points[i].y);
    return lay_out(&s->cluster, points, count, slots);
}

/* Starts from too many ellipses and drops the weakest again and again. Each rung on the way is a reading. */
static bool descend(Splitting *s, int loops, Features *f) {
    Cluster *c = &s->cluster;
    const int32_t *ends = s->loop_ends.items;
    float *depths = SCRATCH(&s->depths, s->points.count, float);
    if (!depths) return false;
    for (int index = 0, start = 0; index < loops; start = ends[index++]) {
        Loop loop = {(Point *)s->points.items + start, (int32_t *)s->slots.items + start, ends[index] - start};
        if (!seed_loop(c, &loop, depths)) return false;
    }
    for (int round = 0; round < TUNE[17]; round++) settle(c);
    prune(c, NO_WORTH, 2);
    if (c->living > MAX_RUNGS) prune(c, FAIR_WORTH / 2, MAX_RUNGS);
    if (c->living > MAX_RUNGS) prune(c, FAIR_WORTH, MAX_RUNGS);
    f->last_dropped = (Weakest){0};
    while (c->living > 1) {
        Heirs heirs, of_weakest;
        Member *weakest = NULL;
        EACH_LIVING(member, c) {
            appraise(c, member, &heirs);
            if (!weakest || member->worth < weakest->worth) weakest = member, of_weakest = heirs;
        }
        const Ellipse *e = &weakest->ellipse;
        const Ellipse *heir = weakest->main_heir < 0 ? e : &MEMBERS(c)[weakest->main_heir].ellipse;
        float apart = (gap(e->centre, heir->centre) + e->radius - heir->radius) / e->radius;
        f->weakest = (Weakest){weakest->worth, weakest->loss, weakest->relief, e->radius, share_shown(weakest), apart};
        describe_fit(c, f);
        if (weakest->worth >= TUNE[20] - 2 && !add_parts(s, f)) return false;
        f->last_dropped = f->weakest;
        if (c->living == 2 || c->living > MAX_RUNGS || weakest->worth > SURE_WORTH) break;
        bequeath(c, weakest, &of_weakest);
        for (int round = 0; round < TUNE[18]; round++) settle(c);
    }
    return true;
}

static bool read_blob(Splitting *s, Features *f) {
    Cluster *c = &s->cluster;
    const Stain *whole = (Stain *)s->wholes.items + s->wholes.count - 1;
    int loops = s->loop_ends.count, outer = *(int32_t *)s->loop_ends.items;
    Sums sums = {.origin = {whole->x_px - s->origin.x, whole->y_px - s->origin.y}};
    const Point *points = s->points.items;
    for (int i = 0; i < outer; i++)
        if (!whole->touches_border || !is_outside(s, points[i].x, points[i].y))
            add_point(&sums, points[i].x, points[i].y);
    float radius = sqrtf(whole->area_px / PI_F);
    Ellipse one = circle(sums.origin, radius);
    if (sums.n >= FEWEST_POINTS) one = fit_ellipse(&sums, radius, c->noise_px);
    /* The cost of a large stain hides a small one at its edge, but the farthest point gives it away. */
    float farthest = 0;
    if (one.cost < PLAIN_COST && loops == 1) {
        for (int i = 0; i < outer; i++) farthest = larger(farthest, distance_to(&one, points[i].x, points[i].y));
        if (farthest < 1) return true;
    }

    measure_shape(points, outer, f->shape);
    f->border_share = 1 - sums.n / outer, f->holes = loops - 1, f->whole_ovalness = one.ovalness;
    f->hole_share = loops > 1 ? 1 - whole->area_px / f->shape[0] : 0, f->whole_cost = one.cost;
    size_t first = s->readings.count;
    if (!lay_out_loops(s, loops) || !descend(s, loops, f)) return false;
    /* A hole may be a gap between stains or a flaw in one, so a few are tried both ways. */
    f->holes_ignored = loops > 1;
    if (loops > 1 && loops <= 1 + MAX_PINHOLES && !(lay_out_loops(s, 1) && descend(s, 1, f))) return false;
    if (first == s->readings.count) return true;

    f->stains = 1, f->mean_cost = one.cost, f->misfit_px = sqrtf(one.misfit), f->most_oval = one.ovalness;
    f->worst_misfit = f->misfit_px / one.radius, f->least_radius = one.radius;
    f->least_shown = sums.n / (2 * PI_F * one.radius), f->weakest = (Weakest){FAR, FAR, 1, radius, 1, 2};
    if (!add_reading(s, f, 0, 1)) return false;
    Features *rows = s->features.items;
    float least = FAR;
    for (size_t row = first; row < s->features.count; row++)
        least = smaller(least, rows[row].excess_cost = rows[row].stains * (rows[row].mean_cost + FAIR_WORTH / 2));
    for (size_t row = first; row < s->features.count; row++) rows[row].excess_cost -= least;
    return true;
}

static bool add_blob(Splitting *s, int32_t first) {
    Run *runs = s->runs.items;
    Region region = {0};
    Features features = {0};
    bool at_border = false;
    s->origin = (Point){runs[first].left, runs[first].y};
    s->points.count = s->loop_ends.count = 0;
    for (int32_t index = first; index >= 0; index = runs[index].next) {
        Run *run = &runs[index];
        run->blob = s->wholes.count;
        at_border |= !run->left || !run->y || run->right == s->map.width || run->y == s->map.height - 1;
        size_t pixel = (size_t)run->y * s->map.width + run->left, start = s->points.count;
        if (s->passed[pixel / 8] >> pixel % 8 & 1) continue;
        s->crossings.count = 0;
        float sharpness = trace(&s->map, run, s->origin, s->passed, &s->crossings);
        int32_t *end = EXTEND(&s->loop_ends, 1, int32_t);
        if (sharpness < 0 || !end || !resample(s->crossings.items, s->crossings.count, &s->points)) return false;
        *end = s->points.count;
        add_polygon(&region, s->crossings.items, s->crossings.count);
        if (sharpness > 0.85f) smooth_outline((Point *)s->points.items + start, *end - start);
        if (index == first) features.sharpness = sharpness;
    }
    Stain *whole = EXTEND(&s->wholes, 1, Stain);
    if (!whole) return false;
    double area = fmax(region.area, 1e-9), x = region.x / area, y = region.y / area;
    /* A polygon through the crossings cuts half a pixel off a closed curve of any size. */
    *whole = as_stain(s->origin, (Point){x, y}, area + 0.5 * (2 - (double)s->loop_ends.count), region.xx / area - x * x,
                      region.xy / area - x * y, region.yy / area - y * y, at_border);
    s->cluster.noise_px = TUNE[4] + (TUNE[5] - TUNE[4]) * clamp((features.sharpness - 0.7f) / 0.3f, 0, 1);
    return whole->area_px < SMALLEST_PAIR_PX || read_blob(s, &features);
}

/* False where memory has run out. Either way, `free_splitting` must follow. */
static bool list_readings(Splitting *s) {
    s->passed = calloc((size_t)s->map.width * s->map.height / 8 + 1, 1);
    if (!s->passed || !find_runs(&s->map, &s->runs)) return false;
    /* A blob's number, which replaces the index of its first run, is below the index of any later run. */
    for (size_t run = 0; run < s->runs.count; run++)
        if (((Run *)s->runs.items)[run].blob == (int32_t)run && !add_blob(s, run)) return false;
    return true;
}

static void free_splitting(Splitting *s) {
    List *lists[] = {&s->runs, &s->wholes, &s->parts, &s->readings, &s->features, &s->crossings, &s->points,
                     &s->loop_ends, &s->slots, &s->depths, &s->cluster.point_memory, &s->cluster.cell_memory,
                     &s->cluster.member_memory};
    for (size_t index = 0; index < sizeof lists / sizeof *lists; index++) free(lists[index]->items);
    free(s->passed);
}
