"""A row of the float32 tables that pass from the gate to the network and on to the tracker.

A blob is a connected region darker than the background. A spot is a candidate drop in a blob, and a drop is a
spot that the network has confirmed and sized. A full shadow is the level behind an opaque object.
"""

cdef struct Sighting:
    # The frame's index in its batch.
    float frame
    float x, y
    # The shadow's full length at half maximum, which sets the patch's scale.
    float extent
    # As shares of a full shadow: the darkest part of the blob (0 unless the spot is a whole blob), and of
    # the middle of the patch.
    float peak, darkness
    float score, diameter, blur
    # The shadow's length less its width, in pixels, and the direction of its length, in radians.
    float elongation, angle
    # The network's own standard deviation for the log of the diameter.
    float size_sigma
    # The log of a full shadow's level as estimated from this drop, and its standard deviation.
    float full, full_sigma
    # Its votes on the rig, each with a sigma that weights it: `clear` and `coherence` as in shadow.py, and how
    # much too dark a half shadow reads, as a share of a full one.
    float clear, clear_sigma, coherence, coherence_sigma, midtone, midtone_sigma
    # How far the drop moved during the exposure, in pixels.
    float smear
    # The logs of its own height over its width, and of its long axis over its short one, smear aside.
    float tallness, ovalness
    # All the light blocked in its patch, in px².
    float blocked
    # 1 once measured in a patch centred on it.
    float centred

cdef enum:
    PATCH_SIDE = 16
    PATCH_CELLS = 256
    # After the cells: the log of a cell's height, the noise, and the nearness of the picture's border on the
    # patch's left, right, top and bottom. Version 2 scales the cells up to a darkness near 1, and adds the
    # log of that scale, the log of a cell's width over its height, and the rig's `clear` and `coherence`.
    PATCH_FLOATS_V1 = 262
    PATCH_FLOATS = 266
    MAX_EXTENT_PX = 360
