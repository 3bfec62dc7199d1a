from pathlib import Path

import click


@click.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True)
)
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml"]), help="Print the problems as data.")
def check(files: tuple[Path, ...], strict: bool, output: str | None) -> None:
    """Validate rules, settings and manifests, offline. Exit 1 on an error.

    Rules may be prometheus-adapter's bare file, a ConfigMap, a bundle of manifests or its chart's values.
    """
    from trimtab.checking import check_file
    from trimtab.output import print_data, say
    from trimtab_core.documents.reading import source_name

    found = []
    for path in dict.fromkeys(files):
        report = check_file(path)
        for problem in report.problems:
            severity = "warning" if problem.is_warning else "error"
            found.append(
                {
                    "file": problem.source,
                    "line": problem.line,
                    "severity": severity,
                    "message": problem.message,
                }
            )
            if not output:
                say(f"{problem.place}: {severity}: {problem.message}")
        if not output and report.checked and all(problem.is_warning for problem in report.problems):
            say(f"{source_name(path)}: ok: {'; '.join(report.checked)}")
    if output:
        print_data(found, output)
    if any(strict or problem["severity"] == "error" for problem in found):
        raise SystemExit(1)
