"""The shipped weights with their model cards, and the one table of them.

Importing this loads neither numpy nor a back end.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge.core.lazy import Lazy
from edge.errors import InputError

if TYPE_CHECKING:
    from edge.core.frames import Array
    from edge.engines.base import Engine, Samples
    from edge.engines.checks import Metric
    from edge.engines.tensorrt.plans import PlanConfig

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class ModelSpec:
    # The stem of the shipped file, and what `edge model` commands call it.
    name: str
    # `edge_kind` and `edge_version` in the ONNX metadata. The version covers the inputs and outputs.
    kind: str
    version: int
    # What error messages call it.
    noun: str
    # The Typer function of `edge model train NAME`. `edge --help` imports its module, so keep that light.
    train: Lazy[Callable[..., None]]
    # The `edge.training.any_model.AnyModel` subclass for `edge model eval` and `label`.
    adapter: Lazy[Any] | None = None
    # By precision, how far a TensorRT plan may be from ONNX Runtime. Empty if it runs only on the CPU.
    tolerances: Mapping[str, float] = field(default_factory=dict)
    # The metric that the tolerances are in, and simulated inputs to calibrate and check a plan on.
    # A detector has neither: both depend on its layout.
    metric: "Lazy[Metric] | None" = None
    samples: "Lazy[Samples] | None" = None
    is_perceptron: bool = False
    # From the width of a perceptron's input to some typical rows. With them it runs in 8 bits on the CPU.
    typical: "Lazy[Callable[[int], Array]] | None" = None
    # For `edge model build --frames`: from the settings and the recordings to a plan's config.
    plan_from_footage: "Lazy[Callable[[Any, Sequence[Any]], PlanConfig]] | None" = None
    max_batch: int = 1
    # The share of a sample's rows that a live batch has.
    live_share: float = 1.0

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.name}.onnx"

    @property
    def metadata(self) -> dict[str, str]:
        return {"edge_kind": self.kind, "edge_version": str(self.version)}

    def matches(self, metadata: Mapping[str, str]) -> bool:
        """A file that declares no kind is taken for a third party's detector."""
        return (_declared_kind(metadata) or DETECTOR.kind) == self.kind

    def check(self, path: Path, metadata: Mapping[str, str]) -> None:
        """Refuses a file of another kind, or of a later version."""
        if not self.matches(metadata):
            kind = _declared_kind(metadata)
            cause = f"it is a {kind!r} model" if kind else "it has no edge_kind in its metadata"
            raise InputError(f"{path}: not a {self.noun}: {cause}; `edge model train {self.name}` makes one")
        if metadata.get("edge_version", "1") not in map(str, range(1, self.version + 1)):
            raise InputError(f"{path}: this {self.noun} is of a later version; upgrade edge")

    def open(
        self,
        path: Path | None = None,
        backend: str = "onnxruntime",
        precision: str = "fp32",
        threads: int = 1,
        samples: "Samples | None" = None,
    ) -> "Engine":
        """Checks and opens a file of this kind, by default the shipped one. `samples` replace its own."""
        from edge.engines.factory import choose_backend, is_timed, open_built_plan, open_engine, read_metadata
        from edge.engines.faster import open_faster

        path = path or self.path
        if choose_backend(path, backend, precision) == "onnxruntime":
            return self.open_on_cpu(path, threads, native=backend == "auto")
        # Checked first, because building a plan can take minutes.
        self.check(path, read_metadata(path))
        if built := open_built_plan(path, backend, precision):
            return built
        plan = self.plan_config(path, precision, samples)
        if is_timed(path, backend, precision):
            return open_faster(plan, self.open_on_cpu(path, threads))
        return open_engine(path, "tensorrt", precision, threads, plan.max_batch, plan.samples, plan.check)

    def open_on_cpu(self, path: Path | None = None, threads: int = 1, native: bool = True) -> "Engine":
        """By the project's own kernels where they can run it, and otherwise by ONNX Runtime."""
        from edge.engines.factory import open_engine
        from edge.engines.native import open_native

        path, engine = path or self.path, None
        if native and self.is_perceptron:
            engine = open_native(path, self.typical.load() if self.typical else lambda _: None)
        opened = engine or open_engine(path, "onnxruntime", threads=threads)
        self.check(path, opened.metadata)
        return opened

    def plan_config(
        self, path: Path, precision: str, samples: "Samples | None" = None, metric: "Metric | None" = None
    ) -> "PlanConfig":
        """How to build and check a TensorRT plan. `samples` and `metric` replace the spec's own."""
        from edge.engines.checks import PlanCheck
        from edge.engines.tensorrt.plans import PlanConfig

        metric = metric or (self.metric.load() if self.metric else None)
        if metric is None:
            raise InputError(f"{path}: a {self.noun} runs only on the CPU, so it has no TensorRT plan")
        samples = samples or (self.samples.load() if self.samples else None)
        check = PlanCheck(metric, self.tolerances)
        return PlanConfig(path, precision, self.max_batch, samples, check, self.live_share)


def _declared_kind(metadata: Mapping[str, str]) -> str | None:
    # Ultralytics exports say "detect", "segment", "pose" and so on under `task`.
    return metadata.get("edge_kind") or metadata.get("task")


# Rounding may flip any one pixel on a boundary, so masks are compared by their mean: 0.001 is at most
# 0.1 points of coverage.
_MASK_METRIC: "Lazy[Metric]" = Lazy("edge.engines.checks:MEAN_MASK_CHANGE")
_MASK_TOLERANCES = {"fp32": 0.0001, "fp16": 0.001, "int8": 0.005}

# Any whole-frame detector is of this kind, whichever task runs it.
DETECTOR = ModelSpec(
    "strawberry",
    "detect",
    1,
    "box detector",
    train=Lazy("edge.tasks.plants.training.cli:strawberry"),
    adapter=Lazy("edge.training.any_model:DetectorModel"),
    tolerances={"fp32": 0.005, "fp16": 0.02, "int8": 0.15},
    plan_from_footage=Lazy("edge.vision.detector.detector:plan_from_footage"),
)
VEGETATION = ModelSpec(
    "vegetation",
    "vegetation",
    1,
    "vegetation model",
    train=Lazy("edge.tasks.plants.training.cli:vegetation"),
    adapter=Lazy("edge.tasks.plants.labelling:VegetationModel"),
    tolerances=_MASK_TOLERANCES,
    metric=_MASK_METRIC,
    samples=Lazy("edge.tasks.plants.samples:sample_fields"),
)
# What `edge model` commands also take for a shipped model's name.
ALIASES = {"plants": DETECTOR}

MODELS = {
    spec.name: spec
    for spec in (
        ModelSpec(
            "droplets",
            "droplet_patches",
            2,
            "droplet network",
            train=Lazy("edge.tasks.droplets.training.cli:droplets"),
            adapter=Lazy("edge.tasks.droplets.labelling:DropletModel"),
            # One output is the log of the diameter, so 0.01 is 1% in size.
            tolerances={"fp32": 0.001, "fp16": 0.01, "int8": 0.01},
            metric=Lazy("edge.engines.checks:MAX_CHANGE"),
            samples=Lazy("edge.tasks.droplets.samples:sample_patches"),
            plan_from_footage=Lazy("edge.tasks.droplets.samples:plan_from_footage"),
            is_perceptron=True,
            typical=Lazy("edge.tasks.droplets.network:typical_patches"),
            max_batch=4096,
            # The samples are the patches of 32 frames, and a batch at 2000 fps has 4.
            live_share=4 / 32,
        ),
        ModelSpec(
            "tone",
            "tone",
            1,
            "gamma network",
            train=Lazy("edge.tasks.droplets.training.cli:tone"),
            is_perceptron=True,
        ),
        VEGETATION,
        DETECTOR,
        ModelSpec(
            "cards",
            "card_stains",
            2,
            "stain model",
            train=Lazy("edge.tasks.cards.training.cli:cards"),
            adapter=Lazy("edge.tasks.cards.labelling:StainModel"),
            tolerances=_MASK_TOLERANCES,
            metric=_MASK_METRIC,
            samples=Lazy("edge.tasks.cards.segment:sample_tiles"),
        ),
        ModelSpec(
            "finder", "card_finder", 1, "card finder", train=Lazy("edge.tasks.cards.training.cli:finder")
        ),
        ModelSpec(
            "overlaps",
            "stain_overlaps",
            1,
            "stain splitter",
            train=Lazy("edge.tasks.cards.training.cli:overlaps"),
        ),
        ModelSpec(
            "wetting",
            "wet_area",
            2,
            "wetting model",
            train=Lazy("edge.tasks.wetting.training.cli:wetting"),
            adapter=Lazy("edge.tasks.wetting.labelling:WettingModel"),
            tolerances=_MASK_TOLERANCES,
            metric=_MASK_METRIC,
            samples=Lazy("edge.tasks.wetting.segment:sample_overviews"),
        ),
        # Of the same kind, so as a `--model` it is served by the spec above.
        ModelSpec(
            "wetting-stills",
            "wet_area",
            2,
            "wetting model",
            train=Lazy("edge.tasks.wetting.training.cli:wetting_stills"),
        ),
    )
}
