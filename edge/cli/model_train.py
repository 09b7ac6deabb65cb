"""`edge model train`: a subcommand for each shipped model, and one for any whole-frame detector."""

import typer

from edge.cli.model_train_detector import detector
from edge.models import ALIASES, MODELS

app = typer.Typer(help="Train a model. Run it again to resume.", no_args_is_help=True, rich_markup_mode=None)
for spec in MODELS.values():
    app.command(spec.name)(spec.train.load())
for name, spec in ALIASES.items():
    app.command(name, hidden=True)(spec.train.load())
app.command()(detector)
