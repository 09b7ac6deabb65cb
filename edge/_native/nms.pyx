"""Class-aware non-maximum suppression."""

import numpy as np

from libc.stdint cimport int32_t, int64_t


cdef extern from "nms.h" nogil:
    int nms_select(const float *boxes, const float *scores, const int32_t *classes, int total, float iou,
                   int64_t *kept)


cdef object FLOAT32 = np.dtype(np.float32), INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)


def nms(boxes, scores, float iou, classes=None):
    """The indices of the xyxy boxes to keep, best first.

    A box goes when it overlaps a better kept box of its class by more than `iou`, or is not finite.
    """
    if not 0 <= iou <= 1:
        raise ValueError(f"iou must be from 0 to 1, not {iou}")
    cdef int total = len(scores), kept_count
    if len(boxes) != total or (classes is not None and len(classes) != total):
        raise ValueError("boxes, scores and classes differ in length")
    kept = np.empty(total, INT64)
    if total == 0:
        return kept
    cdef const float[:, ::1] box_view = np.ascontiguousarray(boxes, FLOAT32)
    cdef const float[::1] score_view = np.ascontiguousarray(scores, FLOAT32)
    cdef const int32_t[::1] class_view
    cdef const int32_t *class_ids = NULL
    cdef int64_t[::1] kept_view = kept
    if box_view.shape[1] != 4:
        raise ValueError("a box is four numbers")
    if classes is not None:
        class_view = np.ascontiguousarray(classes, INT32)
        class_ids = &class_view[0]
    with nogil:
        kept_count = nms_select(&box_view[0, 0], &score_view[0], class_ids, total, iou, &kept_view[0])
    if kept_count < 0:
        raise MemoryError
    return kept[:kept_count]
