from typing import Any

import click

from trimtab.commands.adapter_flags import FLAGS
from trimtab.goflags import GoCommand


@click.command(cls=GoCommand, flags=FLAGS)
def adapter(values: dict[str, Any], ignored: list[str]) -> None:
    """Run the adapter alone, with prometheus-adapter's flags.

    Its other flags are accepted too, each with a warning that it has no effect.
    """
    import structlog

    from trimtab.adapter_options import service_options
    from trimtab.service import run_service
    from trimtab_core.logs import configure_logging
    from trimtab_core.tasks import run_until_signalled

    configure_logging()
    for name in ignored:
        structlog.get_logger().warning("this flag has no effect in trimtab", flag=f"--{name}")
    run_until_signalled(run_service(service_options(values)))
