"""The tasks that `edge analyze` runs. Each is imported only when it is asked for."""

from pkgutil import resolve_name

from edge.offline.study import Study

STUDIES = {
    "droplets": "edge.offline.droplet_study:DropletStudy",
    "plants": "edge.offline.plants:PlantStudy",
    "cards": "edge.offline.cards.study:CardStudy",
    "wetting": "edge.offline.wetting.study:WettingStudy",
}


def study_of(task: str) -> type[Study]:
    study: type[Study] = resolve_name(STUDIES[task])
    return study
