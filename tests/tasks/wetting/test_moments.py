from edge.tasks.wetting.batch.moments import Moment, Moments, telling_points
from edge.tasks.wetting.curve import MAX_POINTS, AreaCurve


def test_a_long_clips_moments_keep_in_step_with_its_curve():
    curve, moments, peak = AreaCurve(), Moments(), 11_111
    for number in range(3 * MAX_POINTS + 5):
        curve.add(number, 1e5 - abs(number - peak))
        moments.add(Moment(number, number, []))
    times, area = curve.points()
    assert [moment.number for moment in moments.by_point] == (times // 4 * 4).tolist()
    assert min(abs(moments.by_point[point].number - peak) for point in telling_points(area)) < 4
