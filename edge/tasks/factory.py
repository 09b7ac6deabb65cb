"""Makes the task that the settings name."""

from edge.frames import Footage
from edge.settings import TaskSettings
from edge.tasks.base import Task


def create_task(settings: TaskSettings, footage: Footage, threads: int = 1) -> Task:
    settings.check_they_apply()
    if settings.task == "plants":
        from edge.tasks.plants.task import PlantTask

        return PlantTask(settings, footage, threads)
    from edge.tasks.droplets.task import DropletTask

    return DropletTask(settings, footage, threads)
