from edge.bench.alarm_rig import AlarmRig

from edge.sources.scenes import demo_scene
from edge.tasks.droplets.panel import DropletPanel
from edge.tasks.monitor import PipelineState


def test_the_live_page_shows_the_measured_pulses():
    rig = AlarmRig(demo_scene())
    rig.command(valve_open=True, duty=0.5, pwm_hz=10)
    rig.play(4)
    panel = DropletPanel()
    panel.add(rig.histograms[-1])
    facts = panel.of(rig.histograms[-1], PipelineState(True, 2000))["facts"]
    assert facts["Pulses"] == "10 Hz" and 45 <= int(facts["Duty seen"][:-1]) <= 55
