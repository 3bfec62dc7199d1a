import click


@click.command()
def crds() -> None:
    """Print the CustomResourceDefinitions.

    Install them with: trimtab crds | kubectl apply -f -
    """
    import yaml

    from trimtab_scaler.resources.crds import definitions

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    click.echo(yaml.dump_all(definitions(), Dumper=Dumper, sort_keys=False), nl=False)
