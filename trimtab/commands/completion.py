import click

from trimtab.completion.shells import SHELLS, VARIABLE


@click.command()
@click.argument("shell", metavar="SHELL", type=click.Choice(list(SHELLS)))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the completion script for bash, zsh or fish.

    It completes commands, flags and contexts, and asks the cluster for names and namespaces.

    \b
    In ~/.bashrc:                   eval "$(trimtab completion bash)"
    In ~/.zshrc, after compinit:    eval "$(trimtab completion zsh)"
    In ~/.config/fish/config.fish:  trimtab completion fish | source
    """
    click.echo(SHELLS[shell](ctx.find_root().command, {}, "trimtab", VARIABLE).source(), nl=False)
