"""`edge model`: makes, scores and feeds the models that tasks run."""

import typer

from edge.cli import model_train
from edge.cli.model_build import build
from edge.cli.model_eval import evaluate
from edge.cli.model_label import label
from edge.cli.model_prune import prune

app = typer.Typer(
    help="Label, train, score and prune models, and build TensorRT plans.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.command()(label)
app.command("eval")(evaluate)
app.command()(prune)
app.command()(build)
app.add_typer(model_train.app, name="train")
