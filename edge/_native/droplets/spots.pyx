"""Proposes candidate drops in a blob: the whole blob, and the local maxima of an image pyramid over it."""

from libc.math cimport atan2f, hypotf, logf, sqrtf
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from edge._native.droplets.background cimport LANES, read_inside
from edge._native.droplets.sighting cimport MAX_EXTENT_PX

cdef enum:
    MARGIN = 2
    MAX_MAXIMA = 4097
    # Smaller blobs are not searched, since the network finds a second drop in their patch by itself.
    MIN_SEARCHED_PX = 18


cdef inline long tile_stride(int width) noexcept nogil:
    return (width + LANES - 1) // LANES * LANES + LANES


cdef inline long tile_floats(int width, int height) noexcept nogil:
    return tile_stride(width) * (height + 2 * TILE_PAD)


cdef long scratch_floats(int width, int height) noexcept nogil:
    """Room for a tile, its mirror excess, and the three smaller tiles of each level of the search."""
    return 5 * tile_floats(width + 8 * LANES, height + 8 * TILE_PAD)


cdef inline Tile blank_tile(float **scratch, int width, int height) noexcept nogil:
    cdef Tile tile = Tile(scratch[0] + TILE_PAD * tile_stride(width), tile_stride(width), width, height)
    memset(scratch[0], 0, tile_floats(width, height) * sizeof(float))
    scratch[0] += tile_floats(width, height)
    return tile


cdef float relative_noise(const View *view, float x, float y) noexcept nogil:
    """A pixel's noise here, as a share of a full shadow."""
    cdef int column = min(max(<int>x, 0), view.width - 1)
    cdef const char *row = view.background + min(max(<int>y, 0), view.height - 1) * view.background_stride
    cdef float lit = (<const uint16_t *>row)[column] if view.wide else (<const uint8_t *>row)[column]
    return view.noise * view.curve[0] / (view.gain * max(lit, view.unlit, 1) * view.depth)


cdef int add_spot(Sighting *spots, int count, float x, float y, float extent, float strength) noexcept nogil:
    """Adds a spot with non-maximum suppression. `score` holds its strength until the search ends."""
    cdef int index = 0
    cdef float smaller
    while index < count:
        smaller = min(extent, spots[index].extent)
        if (max(extent, spots[index].extent) < 2.3 * smaller
                and hypotf(x - spots[index].x, y - spots[index].y) < 0.45 * smaller + 1):
            break
        index += 1
    if index == MAX_SPOTS or (index < count and spots[index].score >= strength):
        return count
    memset(&spots[index], 0, sizeof(Sighting))
    spots[index].x, spots[index].y, spots[index].extent, spots[index].score = x, y, extent, strength
    return max(count, index + 1)


cdef int search(Tile tile, float *scratch, float threshold, float noise, int levels, bint as_spots,
                Sighting *spots, int count) noexcept nogil:
    """Adds the local maxima at each level of a tile's pyramid; with `as_spots`, those of the spot filter."""
    cdef int columns[MAX_MAXIMA]
    cdef int scale = 1, y, index
    cdef Tile half, smoothed, response
    while scale < 1 << levels and min(tile.width, tile.height) >= 6:
        scale *= 2
        half = blank_tile(&scratch, (tile.width + 1) // 2, (tile.height + 1) // 2)
        halve(&tile, &half)
        response = smoothed = blank_tile(&scratch, half.width, half.height)
        smooth(&half, &smoothed)
        if as_spots:
            response = blank_tile(&scratch, half.width, half.height)
            spot_response(&smoothed, &response)
        for y in range(half.height):
            for index in range(row_maxima(&response, y, threshold + 1.5 * noise / scale, columns)):
                count = add_spot(spots, count, (columns[index] + 0.5) * scale - 0.5, (y + 0.5) * scale - 0.5,
                                 3.2 * scale, response.origin[y * response.stride + columns[index]])
        tile = half
    return count


cdef int spots_in_blob(const View *view, const Blob *blob, float *scratch, Sighting *spots, Moments *lone) noexcept nogil:
    """Fills `spots`, which holds MAX_SPOTS, and returns their number.

    `lone` gets the moments of a blob that is one spot and wholly in view. For any other, its light is 0.
    """
    cdef int left = max(blob.left - MARGIN, 0), top = max(blob.top - MARGIN, 0), count = 0, index, x, y
    cdef int width = min(blob.right + MARGIN, view.width) - left
    cdef Tile tile = blank_tile(&scratch, width, min(blob.bottom + MARGIN, view.height) - top), excess
    # Reading a whole vector and wiping the surplus is quicker than reading pixel by pixel.
    cdef int read_width = min(max(width, LANES), view.width - left)
    read_inside(view, left, top, read_width, tile.height, tile.origin, tile.stride)
    if read_width > width:
        for y in range(tile.height):
            memset(tile.origin + y * tile.stride + width, 0, LANES * sizeof(float))

    cdef Moments whole = half_peak_moments(&tile, 0.12 * view.gate_scale)
    cdef float noise = relative_noise(view, left + whole.x, top + whole.y)
    if whole.peak < 2.75 * noise:
        return 0
    cdef float mean = (whole.xx + whole.yy) / 2, anisotropy = hypotf((whole.xx - whole.yy) / 2, whole.xy)
    cdef float extent = 4 * sqrtf(max(mean + anisotropy, 0.25))
    if extent <= MAX_EXTENT_PX:
        count = add_spot(spots, 0, whole.x, whole.y, extent, 1e9)
        spots[0].peak, spots[0].elongation = whole.peak, extent - 4 * sqrtf(max(mean - anisotropy, 0.25))
        spots[0].angle = atan2f(2 * whole.xy, whole.xx - whole.yy) / 2
    if max(tile.width, tile.height) >= MIN_SEARCHED_PX:
        excess = blank_tile(&scratch, tile.width, tile.height)
        # Several drops show as asymmetry or, if they lie symmetrically, as a poorly filled moment ellipse.
        if (mirror_excess(&tile, whole.x, whole.y, &excess) > 0.24 * view.gate_scale + 3 * noise
                or whole.area < 11 * sqrtf(max(whole.xx * whole.yy - whole.xy * whole.xy, 0))):
            count = search(tile, scratch, 0.07 * view.gate_scale, noise, 6, True, spots, count)
            if count <= 1:
                count = search(excess, scratch, 0.12 * view.gate_scale, noise, 1, False, spots, count)
    for index in range(count):
        spots[index].x += left
        spots[index].y += top
        spots[index].score = 0
    lone[0] = whole
    lone.x, lone.y = left + whole.x, top + whole.y
    if count != 1 or extent > MAX_EXTENT_PX or not min(left, top, view.width - left - width, view.height - top - tile.height):
        lone.light = 0
    else:
        # The network reads a mild oval as round unless it lies level, so the shape is the blob's own.
        spots[0].ovalness = logf(extent / (extent - spots[0].elongation)) + 1e-6
    return count
