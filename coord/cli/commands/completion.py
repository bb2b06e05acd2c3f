import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> None:
    """Print the script that completes commands, options and studies.

    In ~/.bashrc or ~/.zshrc: eval "$(coord completion bash)". For fish: coord completion fish |
    source.
    """
    from click.shell_completion import get_completion_class

    completion_class = get_completion_class(shell)
    assert completion_class
    group = click.get_current_context().find_root().command
    click.echo(completion_class(group, {}, "coord", "_COORD_COMPLETE").source())
