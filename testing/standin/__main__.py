"""`python -m toolshake.testing.standin`: the stand-in as a server, to try things with no key."""

from typing import Annotated

import typer

from ...proxy.server import ListenError, listen, serve, url_of
from . import StandIn, create_app

DEFAULT_PORT = 8786  # beside the proxy's 8787 and the dashboard's 8788


def main(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    seed: Annotated[int, typer.Option(help="Seeds the noise.")] = 0,
    noise: Annotated[
        float,
        typer.Option(help="0 to 1. The chance of a slip in a call; it also blurs the tool choice."),
    ] = 0.0,
) -> None:
    """Serve the stand-in model on loopback. It takes any key and any model name."""
    try:
        app, sock = create_app(StandIn(seed, noise)), listen("127.0.0.1", port)
    except (ListenError, ValueError) as error:
        typer.echo(f"toolshake: {error}", err=True)
        raise typer.Exit(2) from None
    with sock:
        typer.echo(f"The stand-in model is at {url_of(sock)}/v1")
        serve(app, sock, workers=1, grace_s=1)


if __name__ == "__main__":
    typer.run(main)
