import click


@click.command()
def crds() -> None:
    """Print the CustomResourceDefinitions.

    Install them with: trimtab crds | kubectl apply -f -
    """
    from trimtab.yaml_text import yaml_text
    from trimtab_scaler.resources.crds import definitions

    click.echo(yaml_text(*definitions(), width=80), nl=False)
