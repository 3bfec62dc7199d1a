"""An adapter's or trimtab's rules, Prometheus and account, read from its pods. The user's flags win."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from trimtab.doctor.facts import Absent, Account, Address, Installation, Program, Unknown
from trimtab.doctor.finding.launch import UNSEEN, Launch, WholePod, command_line, main_container, read_flags
from trimtab.doctor.finding.lookups import Lookups
from trimtab.roles import DEFAULT_ROLES
from trimtab.settings import Settings, load_settings
from trimtab_adapter.rules.builtin import builtin_rules
from trimtab_adapter.rules.finding import find_rules
from trimtab_adapter.rules.loading import load_rules, review_rules
from trimtab_adapter.rules.rule import RuleSet
from trimtab_core.documents import DocumentError, parse_documents, validate
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import holds
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.times import parse_duration

_SIGNING_IN = ("header", "token-file", "auth-incluster", "auth-config", "client-tls-cert-file")
_SIGNS = {
    "keda": Program.KEDA,
    "metrics-server": Program.METRICS_SERVER,
    "trimtab": Program.TRIMTAB,
    "prometheus-adapter": Program.PROMETHEUS_ADAPTER,
}


@dataclass(frozen=True, slots=True)
class Given:
    """The command's own flags."""

    prometheus: Address | None = None
    rules: RuleSet | None = None
    rules_place: str = ""
    settings: Settings | None = field(default=None, repr=False)

    @classmethod
    def read(cls, url: str | None, rules: Path | None, settings: Path | None) -> "Given":
        chosen = load_settings(settings)
        return cls(
            Address(tuple(parse_urls(url)), chosen.prometheus) if url else None,
            load_rules(rules) if rules else None,
            str(rules or ""),
            chosen if settings else None,
        )

    @property
    def servers(self) -> dict[str | None, Address | Unknown]:
        named = self.settings.servers if self.settings else {}
        servers: dict[str | None, Address | Unknown] = {
            name: Address(tuple(parse_urls(server.url)), server, server=name)
            for name, server in named.items()
        }
        return servers | {None: self.prometheus} if self.prometheus else servers


def roles_of(pod: WholePod) -> frozenset[str]:
    """Empty unless it runs `trimtab serve`."""
    arguments = command_line(main_container(pod))
    written = read_flags(arguments).get("roles", [",".join(DEFAULT_ROLES)])[-1]
    return frozenset(role.strip() for role in written.split(",") if "serve" in arguments)


def program_named(*hints: str) -> Program:
    return next((p for hint in hints for sign, p in _SIGNS.items() if sign in hint), Program.OTHER)


def unseen(why: Unknown, program: Program, given: Given) -> Installation:
    """One whose pods cannot be read."""
    settings = given.settings or Settings()
    return Installation(
        program,
        given.rules or Unknown(why.why, "Pass --rules and --prometheus-url"),
        given.rules_place,
        {None: Unknown(why.why, "Pass --prometheus-url"), **given.servers},
        why,
        knows_settings=given.settings is not None,
        confining_label=settings.replicas.namespace_label * settings.replicas.confine_queries,
    )


async def installation(
    lookups: Lookups, pods: Sequence[WholePod], program: Program, given: Given
) -> Installation:
    pod = max(pods, key=lambda each: (holds(each.status.conditions, "Ready"), each.metadata.seniority))
    launch, roles, namespace = await Launch.of(lookups, pod), roles_of(pod), pod.metadata.namespace
    if program is not Program.TRIMTAB:
        by_image = program_named(launch.container.get("image", "").rpartition("/")[2])
        program = program if by_image is Program.OTHER else by_image
    if program is Program.OTHER and "prometheus-url" in launch.flags:
        program = Program.TRIMTAB if roles else Program.PROMETHEUS_ADAPTER

    found = await _settings(launch)
    settings = given.settings or (Settings() if isinstance(found, Unknown) else found)
    rules, place = await _rules(launch, settings, given, is_service=bool(roles))
    relist = settings.metrics.relist_interval if roles else _seconds(launch, "metrics-relist-interval", 600)
    max_age = settings.metrics.max_series_age if roles else _seconds(launch, "metrics-max-age", relist)
    account: Account | Unknown = Account(namespace, pod.spec.get("serviceAccountName", "default"))
    if any(name.endswith("kubeconfig") for name in launch.flags):
        account = Unknown(f"pod {namespace}/{pod.metadata.name} signs in with a kubeconfig of its own")
    own_authorities = "requestheader-client-ca-file" in launch.flags
    return Installation(
        program,
        rules,
        place,
        _servers(launch, found, is_service=bool(roles)) | given.servers,
        account,
        pod.metadata.name,
        namespace,
        holds(pod.status.conditions, "Ready"),
        roles or frozenset({"adapter"}),
        reads_authorities=not own_authorities and launch.flag("authentication-skip-lookup") != "true",
        knows_settings=given.settings is not None or not isinstance(found, Unknown),
        confining_label=settings.replicas.namespace_label * settings.replicas.confine_queries,
        rate_window_seconds=settings.metrics.rate_window,
        max_age_seconds=max(max_age, relist),
        relist_seconds=relist,
    )


def _seconds(launch: Launch, flag: str, default: float) -> float:
    with suppress(ValueError):
        return parse_duration(launch.flag(flag))
    return default


async def _settings(launch: Launch) -> Settings | Unknown:
    if "settings" not in launch.flags:
        return Settings()
    place, text = await launch.file("settings")
    if text is not None:
        try:
            documents = parse_documents(text, place)
            return validate(documents[0], Settings) if documents else Settings()
        except DocumentError:  # its message could quote a header
            place = f"this version of trimtab cannot read the settings in {place}"
    return Unknown(place, "Pass --prometheus-url and --settings")


async def _rules(
    launch: Launch, settings: Settings, given: Given, *, is_service: bool
) -> tuple[RuleSet | Absent | Unknown, str]:
    flag = "rules" if is_service else "config"
    if given.rules:
        return given.rules, given.rules_place
    if is_service and flag not in launch.flags:
        return builtin_rules(settings.metrics.rate_window), ""
    place, text = await launch.file(flag)
    if text is None:
        return Unknown(place, "Pass --rules"), ""
    try:
        found = find_rules(parse_documents(text, place))
        reviewed = review_rules(found[0]) if found else None
        if reviewed and reviewed.fatal:
            raise DocumentError(reviewed.fatal)
    except DocumentError as error:
        remedy = "Correct it. `trimtab check` lists every fault in a rules file"
        return Absent(f"the rules do not load: {error.problems[0]}", remedy), place
    return reviewed.rules if reviewed else RuleSet(), place


def _servers(
    launch: Launch, settings: Settings | Unknown, *, is_service: bool
) -> dict[str | None, Address | Unknown]:
    if isinstance(settings, Unknown):
        return {None: settings}
    namespace = launch.pod.metadata.namespace
    urls = launch.flags.get("prometheus-url", [])
    signs_in = any(launch.flag(f"prometheus-{name}", "false") != "false" for name in _SIGNING_IN)
    main = discovered(",".join(urls if is_service else urls[-1:]), settings.prometheus, namespace, signs_in)
    servers: dict[str | None, Address | Unknown] = {None: main}
    for name, server in settings.servers.items():
        servers[name] = discovered(server.url, server, namespace, server=name)
    return servers


def discovered(
    text: str, access: Access, namespace: str, signs_in: bool = False, server: str = ""
) -> Address | Unknown:
    """Not where the program sends a credential, a header or a parameter: without it the data may differ."""
    flags = "--settings" if server else "--prometheus-url"
    if UNSEEN in text:
        return Unknown(
            "Prometheus's URL comes from a Secret, or a variable that is not shown", f"Pass {flags}"
        )
    try:
        urls = parse_urls(text)
    except TrimtabError:
        return Unknown("the pod's arguments hold no URL of a Prometheus", f"Pass {flags}")
    sent = access.headers, access.bearer_token_file, access.basic_auth, access.sigv4, access.tls.cert_file
    if signs_in or any(sent) or any(url.user or url.password or url.query_string for url in urls):
        return Unknown(
            f"Prometheus at {urls[0].origin()} is sent credentials, headers or parameters, "
            "and a URL that was only discovered gets none",
            "Pass --settings with your own"
            if server
            else "Pass --prometheus-url, and --settings with your own",
        )
    return Address(tuple(urls), None, namespace, server)
