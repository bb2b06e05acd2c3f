"""`coord serve`: answer requests for a model's predictions over HTTP."""

import click

from coord.base import access
from coord.cli.arguments import model_and_its_folder, study_argument
from coord.cli.output import say


@click.command()
@study_argument()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
@click.option(
    "--max-body-mb",
    type=click.FloatRange(0.001, 1000),
    default=10,
    show_default=True,
    help="Refuse a larger request.",
)
@click.option("--allow-code", is_flag=True, help="Run a preprocessor that was fitted elsewhere.")
def command(study: str, host: str, port: int, max_body_mb: float, allow_code: bool) -> None:
    """Serve a study's model: POST JSON rows to /predict.

    STUDY may also be a study folder, which needs no Redis. Off loopback it needs a token: set
    COORD_SERVE_TOKEN to a secret.
    """
    token = access.serve_token(host)
    from coord.shipping import server

    model, _ = model_and_its_folder(study, allow_code)
    say(f"Serving http://{host}:{port}/predict. Ctrl-C stops it.")
    server.serve(model, host, port, token, round(1e6 * max_body_mb))
