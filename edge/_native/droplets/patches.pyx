"""Extracts the droplet network's input patches, and decodes its outputs."""

from libc.math cimport NAN, atan2f, ceilf, cosf, expf, fabsf, floorf, hypotf, logf, sinf, sqrtf
from libc.string cimport memcpy, memset

from edge._native.droplets.background cimport LANES, FrameViews, View, prefetch, read_inside
from edge._native.droplets.gate cimport MAX_BLOBS, MAX_PARTS, Blob, find_blobs
from edge._native.droplets.sighting cimport (
    MAX_EXTENT_PX, PATCH_CELLS, PATCH_FLOATS, PATCH_FLOATS_V1, PATCH_SIDE, Sighting,
)
from edge._native.droplets.spots cimport (
    MAX_SPOTS, Moments, bin_rows, bin_slanted, relative_noise, scale_and_sum, scratch_floats, spots_in_blob,
    transpose,
)
from edge._native.droplets.window cimport Window, window_of, window_side

import enum

import numpy as np

DropColumn = enum.IntEnum(
    "DropColumn",
    """FRAME X Y EXTENT PEAK DARKNESS SCORE DIAMETER BLUR ELONGATION ANGLE SIZE_SIGMA LOG_FULL FULL_SIGMA
       CLEAR CLEAR_SIGMA COHERENCE COHERENCE_SIGMA MIDTONE MIDTONE_SIGMA SMEAR TALLNESS OVALNESS BLOCKED
       CENTRED""",
    start=0,
)
OUTPUT_NAMES = (
    "logit", "x", "y", "log_extent", "log_diameter", "log_blur", "log_sigma",
    "partner_logit", "partner_x", "partner_y", "partner_log_extent", "full", "log_full_sigma",
    "stretch", "shear", "partner_stretch", "partner_shear", "oval_stretch", "oval_shear", "log_smear",
    "clear", "log_clear_sigma", "coherence", "log_coherence_sigma", "midtone", "log_midtone_sigma",
)
SHAPES_BY_VERSION = {1: (PATCH_FLOATS_V1, 13), 2: (PATCH_FLOATS, len(OUTPUT_NAMES))}
cdef float UNRESOLVED = 0.06, SHORT_SMEAR = 0.3
INPUT_SIDE, INPUT_FLOATS, MAX_SPOTS_PER_FRAME, UNRESOLVED_BLUR = PATCH_SIDE, PATCH_FLOATS, MAX_BLOBS, UNRESOLVED
UNRESOLVED_SMEAR = SHORT_SMEAR

cdef struct Position:
    float logit, x, y, log_extent

# The log of an ellipse's matrix is [[log_extent + stretch, shear], [shear, log_extent - stretch]].
cdef struct Strain:
    float stretch, shear

# A version-1 network's outputs end with log_full_sigma. Zeros for the rest mean a round, opaque drop at rest.
cdef struct Output:
    Position drop
    float log_diameter, log_blur, log_sigma
    Position partner
    float full, log_full_sigma
    Strain shape, partner_shape, oval
    float log_smear, clear, log_clear_sigma, coherence, log_coherence_sigma, midtone, log_midtone_sigma

cdef enum:
    COLUMNS = 25
    # The box round the largest window, at a slant.
    MAX_WINDOW_PX = 3 * MAX_EXTENT_PX
    WINDOW_FLOATS = MAX_WINDOW_PX * (MAX_WINDOW_PX + 16)


cdef inline float middle_darkness(const float *patch) noexcept nogil:
    """The darkest of the nine 2x2 blocks in the middle, so that a glint does not hide it."""
    cdef float darkest = 0
    cdef const float *at
    cdef int block
    for block in range(9):
        at = patch + (5 + block // 3 * 2) * PATCH_SIDE + 5 + block % 3 * 2
        darkest = max(darkest, (at[0] + at[1] + at[PATCH_SIDE] + at[PATCH_SIDE + 1]) / 4)
    return darkest


cdef void read_padded(const View *view, int left, int top, int stride, int rows, float *out) noexcept nogil:
    """The blocked light in a rectangle, with zeros outside the frame."""
    cdef int from_x = max(left, 0), from_y = max(top, 0)
    cdef int width = min(left + stride, view.width) - from_x, height = min(top + rows, view.height) - from_y
    if width < stride or height < rows:
        memset(out, 0, stride * rows * sizeof(float))
    if width > 0 and height > 0:
        read_inside(view, from_x, from_y, width, height, out + (from_y - top) * stride + from_x - left, stride)


cdef void read_square(const View *view, const Window *window, float *scratch, float *patch) noexcept nogil:
    cdef float side = window.length, cell = side / PATCH_SIDE
    cdef float x = window.x + 0.5 - side / 2, y = window.y + 0.5 - side / 2
    cdef int left = <int>floorf(x), top = <int>floorf(y)
    if cell == 1:
        read_padded(view, left, top, PATCH_SIDE, PATCH_SIDE, patch)
        return
    cdef int span = <int>ceilf(side) + 2, stride = (span + LANES - 1) // LANES * LANES
    cdef float *binned = scratch + stride * span
    read_padded(view, left, top, stride, span, scratch)
    bin_rows(scratch, stride, span, y - top, cell, binned)
    transpose(binned, stride, scratch)
    bin_rows(scratch, LANES, span, x - left, cell, binned)
    transpose(binned, LANES, patch)


cdef void read_slanted(const View *view, const Window *window, float *scratch, float *patch) noexcept nogil:
    cdef float ux = window.along_x * window.length, uy = window.along_y * window.length
    cdef float vx = -window.along_y * window.width, vy = window.along_x * window.width
    cdef float box_width = fabsf(ux) + fabsf(vx), box_height = fabsf(uy) + fabsf(vy)
    cdef int left = <int>floorf(window.x - box_width / 2), top = <int>floorf(window.y - box_height / 2)
    cdef int stride = <int>box_width + 4
    read_padded(view, left, top, stride, <int>box_height + 4, scratch)
    bin_slanted(scratch, stride, window.x - left - (ux + vx) / 2, window.y - top - (uy + vy) / 2,
                ux / PATCH_SIDE, uy / PATCH_SIDE, vx / PATCH_SIDE, vy / PATCH_SIDE, patch)


cdef inline float border_nearness(const View *view, const Window *window, float dx, float dy,
                                  float side) noexcept nogil:
    """1 where the border crosses the window's centre, and 0 where it lies beyond its edge in this direction."""
    cdef float to_x = view.width - 0.5 - window.x if dx > 0 else window.x + 0.5
    cdef float to_y = view.height - 0.5 - window.y if dy > 0 else window.y + 0.5
    cdef float distance = min(to_x / fabsf(dx) if fabsf(dx) > 0.3 else side, to_y / fabsf(dy) if fabsf(dy) > 0.3 else side)
    return min(max(1 - 2 * distance / side, 0), 3)


cdef void extract_patch(const View *view, Sighting *spot, float *scratch, float *patch, int floats) noexcept nogil:
    if floats == PATCH_FLOATS_V1:
        spot.angle = NAN
    cdef Window window = window_of(spot)
    cdef float gain
    if window.length == window.width:
        read_square(view, &window, scratch, patch)
    else:
        read_slanted(view, &window, scratch, patch)
    spot.blocked = scale_and_sum(patch, PATCH_CELLS, 1, 2) * window.length * window.width / PATCH_CELLS
    spot.darkness = middle_darkness(patch)
    patch += PATCH_CELLS
    patch[0], patch[1] = logf(window.width / PATCH_SIDE), min(10 * relative_noise(view, spot.x, spot.y), 3)
    patch[2] = border_nearness(view, &window, -window.along_x, -window.along_y, window.length)
    patch[3] = border_nearness(view, &window, window.along_x, window.along_y, window.length)
    patch[4] = border_nearness(view, &window, window.along_y, -window.along_x, window.width)
    patch[5] = border_nearness(view, &window, -window.along_y, window.along_x, window.width)
    if floats == PATCH_FLOATS:
        gain = 1 / min(max(spot.darkness, 0.3 * patch[1], 0.1), 1)
        scale_and_sum(patch - PATCH_CELLS, PATCH_CELLS, gain, 3)
        patch[6], patch[7] = logf(gain), logf(window.length / window.width)
        patch[8], patch[9] = 4 * view.clear, 3 * view.coherence


cdef inline void prefetch_box(const View *view, long left, long top, long width, long height) noexcept nogil:
    """Prefetches the odd rows and the background, which the gate did not read."""
    cdef long length = width << view.wide, x, y
    left *= 1 + view.wide
    for y in range(max(top, 0), min(top + height, view.height)):
        for x in range(0, min(length, 128) + 63, 64):
            prefetch(view.frame + y * view.frame_stride + left + min(x, length))
            prefetch(view.background + y * view.background_stride + left + min(x, length))


cdef void prefetch_spot(const View *view, const Sighting *spot) noexcept nogil:
    cdef long side = <long>window_side(spot.extent) + 2
    prefetch_box(view, <long>spot.x - side // 2, <long>spot.y - side // 2, side, side)


cdef int check_spots(FrameViews views, const float[:, ::1] spots) except -1:
    if spots.shape[1] != COLUMNS:
        raise ValueError("not a table of sightings")
    for index in range(spots.shape[0]):
        if not (0 <= spots[index, 0] < views.count and abs(spots[index, 1]) + abs(spots[index, 2]) < 1e6):
            raise ValueError("a spot lies outside every view")
    return 0


cdef class PatchExtractor:
    def __init__(self, int floats=PATCH_FLOATS):
        if floats not in (PATCH_FLOATS_V1, PATCH_FLOATS):
            raise ValueError("no network takes patches of this size")
        self.scratch = np.empty(WINDOW_FLOATS, np.float32)
        self.blobs = np.empty((MAX_PARTS, sizeof(Blob) // sizeof(int)), np.intc)
        self.spots = np.empty((2 * MAX_BLOBS + MAX_SPOTS, COLUMNS), np.float32)
        self.shapes = np.empty((2 * MAX_BLOBS + MAX_SPOTS, sizeof(Moments) // sizeof(float)), np.float32)
        self.patches = np.empty((2 * MAX_BLOBS + MAX_SPOTS, floats), np.float32)

    cdef int gate_frame(self, View *view, int frame, int first) noexcept nogil:
        """Appends a frame's spots from row `first`, and returns the new total. Too crowded a frame adds none."""
        cdef Blob *blobs = <Blob *>&self.blobs[0, 0]
        cdef Sighting *spots = <Sighting *>&self.spots[0, 0]
        cdef Moments *shapes = <Moments *>&self.shapes[0, 0]
        cdef const Blob *next
        cdef int blob_count = find_blobs(view, blobs), count = first, index, spot, found
        cdef float area = <float>view.width * view.height, boxed = 0
        view.covered = view.largest = 0
        for index in range(blob_count):
            view.covered += 4 * blobs[index].cells / area
            view.largest = max(view.largest, 4 * blobs[index].cells)
            boxed += (blobs[index].right - blobs[index].left) * (blobs[index].bottom - blobs[index].top)
        if blob_count < 0 or boxed > 3 * area:
            view.covered = 1
            return first
        for index in range(blob_count):
            if index + 1 < blob_count:
                next = &blobs[index + 1]
                prefetch_box(view, next.left - 2, next.top - 2, max(next.right - next.left + 4, LANES), next.bottom - next.top + 4)
            found = spots_in_blob(view, &blobs[index], &self.scratch[0], spots + count, shapes + count)
            if count + found > first + MAX_BLOBS:
                view.covered = 1
                return first
            for spot in range(count, count + found):
                spots[spot].frame, shapes[spot].light = frame, shapes[count].light
            count += found
        return count

    cdef int make_room(self, FrameViews views) except -1:
        cdef long needed = 0
        for frame in range(views.count):
            needed = max(needed, scratch_floats(views.views[frame].width, views.views[frame].height))
        if needed > self.scratch.shape[0]:
            self.scratch = np.empty(needed, np.float32)
        return 0

    def find(self, FrameViews views, unsigned int start):
        cdef int frame = start, count = 0
        self.make_room(views)
        with nogil:
            while frame < views.count and count <= MAX_BLOBS:
                count = self.gate_frame(&views.views[frame], frame, count)
                frame += 1
        spots = np.array(self.spots.base[:count])
        return spots, self.extract(views, spots), frame

    def extract(self, FrameViews views, float[:, ::1] spots):
        cdef Py_ssize_t index, count = spots.shape[0]
        check_spots(views, spots)
        if count > self.patches.shape[0]:
            self.patches = np.empty((count, self.patches.shape[1]), np.float32)
        with nogil:
            for index in range(count):
                extract_patch(&views.views[<int>spots[index, 0]], <Sighting *>&spots[index, 0],
                          &self.scratch[0], &self.patches[index, 0], self.patches.shape[1])
        return self.patches.base[:count]


def patch_geometry(const float[:, ::1] spots):
    result = np.empty((spots.shape[0], sizeof(Window) // sizeof(float)), np.float32)
    cdef float[:, ::1] out = result
    for index in range(spots.shape[0]):
        (<Window *>&out[index, 0])[0] = window_of(<const Sighting *>&spots[index, 0])
    return result


cdef void decode_shape(const Window *window, float log_extent, const Strain *strain, Sighting *found) noexcept nogil:
    """Sets the length, elongation and angle of an ellipse that is given in the patch's own axes."""
    cdef float size = max(sqrtf(strain.stretch ** 2 + strain.shear ** 2), 1e-9), longer = expf(2 * size)
    cdef float mean = (longer + 1 / longer) / 2, excess = (longer - 1 / longer) / (2 * size)
    cdef float uu = (mean + excess * strain.stretch) * window.length ** 2
    cdef float vv = (mean - excess * strain.stretch) * window.width ** 2
    cdef float uv = excess * strain.shear * window.length * window.width
    cdef float major = sqrtf((uu + vv) / 2 + sqrtf((uu - vv) ** 2 / 4 + uv * uv)), scale = expf(log_extent) / 2
    found.extent, found.elongation = scale * major, scale * (major - window.length * window.width / major)
    found.angle = atan2f(2 * uv, uu - vv) / 2 + atan2f(window.along_y, window.along_x)


cdef bint decode_position(const Sighting *spot, const Window *window, const Position *position, const Strain *strain,
                          float min_score, Sighting *found) noexcept nogil:
    memset(found, 0, sizeof(Sighting))
    found.frame, found.score = spot.frame, 1 / (1 + expf(-position.logit))
    if not found.score >= min_score:
        return False
    cdef float u = position.x * window.length / PATCH_SIDE, v = position.y * window.width / PATCH_SIDE
    found.x = window.x + u * window.along_x - v * window.along_y
    found.y = window.y + u * window.along_y + v * window.along_x
    decode_shape(window, position.log_extent, strain, found)
    return found.extent <= MAX_EXTENT_PX and abs(position.x) + abs(position.y) < 2 * PATCH_SIDE


cdef bint fills(const Sighting *drop, const Window *used, float tolerance) noexcept nogil:
    """Whether the window that was used has about the size and direction of the drop's own."""
    cdef Window own = window_of(drop)
    cdef float askew = fabsf(own.along_x * used.along_y - own.along_y * used.along_x)
    return (fabsf(logf(own.length / used.length)) < 0.22 * tolerance
            and fabsf(logf(own.width / used.width)) < 0.3 * tolerance
            and askew * (min(own.length / own.width, used.length / used.width) - 1) < 0.3 * tolerance)


cdef int decode_output(const Sighting *spot, const float *values, int count, float min_score, float tolerance,
                       Sighting *found) noexcept nogil:
    """Writes the drops in one patch, of which there are at most two, and returns their number."""
    cdef Window window = window_of(spot)
    cdef const Sighting *first = found
    cdef Output output
    memset(&output, 0, sizeof(Output))
    memcpy(&output, values, min(count * sizeof(float), sizeof(Output)))
    # An off-centre drop scores low, so it is kept for a centred pass at a lower threshold.
    if decode_position(spot, &window, &output.drop, &output.shape, min(min_score, 0.3), found):
        found.darkness, found.blocked = spot.darkness, spot.blocked
        found.diameter = expf(output.log_diameter) * window.width / 2
        found.blur = sqrtf(max(expf(2 * output.log_blur) - UNRESOLVED ** 2, 0)) * found.diameter
        found.smear = max(expf(output.log_smear) - 1, 0) * SHORT_SMEAR * found.diameter
        found.tallness = (output.oval.shear * 2 * window.along_x * window.along_y
                          - output.oval.stretch * (window.along_x ** 2 - window.along_y ** 2))
        found.ovalness = spot.ovalness if output.partner.logit < 0 and found.smear < 0.2 * found.diameter else 0
        found.size_sigma = expf(output.log_sigma)
        found.full, found.full_sigma = output.full, expf(output.log_full_sigma)
        found.clear, found.clear_sigma = output.clear, expf(output.log_clear_sigma)
        found.coherence, found.coherence_sigma = output.coherence, expf(output.log_coherence_sigma)
        found.midtone, found.midtone_sigma = output.midtone, expf(output.log_midtone_sigma)
        found.centred = (hypotf(output.drop.x, output.drop.y) < 1.3 * tolerance
                         and fills(found, &window, tolerance)
                         # With two similar drops, an uncertain size may blend both.
                         and (output.partner.logit < 0 or found.size_sigma < 0.04 * tolerance ** 3))
        if found.score >= min_score or not found.centred:
            found += 1
    found += decode_position(spot, &window, &output.partner, &output.partner_shape, 0.25, found)
    return found - first


def decode_outputs(const float[:, ::1] spots, const float[:, ::1] outputs, float min_score, float tolerance):
    if (outputs.shape[0], spots.shape[1]) != (spots.shape[0], COLUMNS) or outputs.shape[1] not in (13, len(OUTPUT_NAMES)):
        raise ValueError("each spot needs one row of outputs")
    result = np.empty((2 * spots.shape[0] + 1, COLUMNS), np.float32)
    cdef float[:, ::1] table = result
    cdef Py_ssize_t index, count = 0
    for index in range(spots.shape[0]):
        count += decode_output(<const Sighting *>&spots[index, 0], &outputs[index, 0], outputs.shape[1], min_score,
                               tolerance, <Sighting *>&table[count, 0])
    return result[:count]
