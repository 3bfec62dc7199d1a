"""From one workload's usage to its part of the report. Pure."""

from collections.abc import Iterator, Mapping, Sequence

from trimtab.rightsizing.patches import patch_for
from trimtab.rightsizing.report import Booking, ContainerReport, Size, WorkloadReport, spoken
from trimtab.rightsizing.specs import injected, next_spec, present_spec, stated_spec
from trimtab.rightsizing.surroundings import Surroundings
from trimtab.rightsizing.workloads import Found
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.pods import effective_requests
from trimtab_scaler.fitting.draft import Draft, quantity
from trimtab_scaler.fitting.fit import Fit, Wish, fit, wish_in_force
from trimtab_scaler.resources.sizer import MIN_HISTORY_SECONDS, RESOURCE_NAMES, QosWish, ResourceName
from trimtab_scaler.sizing.limiting import recommend_limits
from trimtab_scaler.sizing.recommending import recommend
from trimtab_scaler.sizing.usage import Recommendation, Usage

_LeftAlone = Mapping[ResourceName, str]


def assess(
    workload: Found,
    usage: Mapping[str, Usage] | TrimtabError,
    surroundings: Surroundings,
    qos_class: QosWish | None,
    now: float,
) -> WorkloadReport:
    spec = present_spec(workload)
    kills = surroundings.oom_kills_of(workload)
    room = surroundings.room(workload, spec)
    before = Draft(spec).with_defaults(room.limit_ranges)
    as_limits = (qos_class or before.qos_class) == "Guaranteed"
    recommended = {
        name: Recommendation(oom_killed_at=kills[name])
        if isinstance(usage, TrimtabError)
        else _recommend(
            usage[name], kills[name], before.amount(name, "requests", "memory"), as_limits=as_limits
        )
        for name in (each.name for each in spec.running_containers)
    }
    left_alone = _left_alone(workload, surroundings, recommended)
    wish = Wish(
        {name: _targets(each, left_alone[name]) for name, each in recommended.items()},
        qos_class,
        {name: each.oom_killed_at for name, each in recommended.items()},
        suits_limits=as_limits,
        unmeasured=frozenset(
            name for name, each in recommended.items() if each.history_seconds < MIN_HISTORY_SECONDS
        ),
    )
    fitted = fit(spec, wish, room)

    sizer = next((s.metadata.name for s in surroundings.sizers_of(workload) if wish_in_force(s, now)), None)
    # What a Sizer gave a pod is no default, and will not be there without it.
    patch = patch_for(workload, (stated_spec if sizer else next_spec)(workload), wish, room)
    containers = [
        _container(name, each, before, fitted, left_alone[name]) for name, each in recommended.items()
    ]
    booked = effective_requests(before.spec), effective_requests(fitted.spec)
    bookings = {resource: Booking(*(each.get(resource, 0) for each in booked)) for resource in RESOURCE_NAMES}
    return WorkloadReport(
        workload.namespace,
        *workload.identity,
        workload.replicas,
        fitted.qos_before,
        fitted.qos_after,
        containers,
        bookings,
        [
            *_stale(workload, usage),
            *_held_up(containers, bookings),
            *_notes(workload, fitted, sizer, is_patched=patch is not None),
        ],
        str(usage) if isinstance(usage, TrimtabError) else "",
        None if surroundings.hidden_scalers else patch,
    )


def _recommend(usage: Usage, killed_at: int, memory_request: int, *, as_limits: bool) -> Recommendation:
    recommender = recommend_limits if as_limits else recommend
    recommended = recommender(usage._replace(oom_killed_at=max(usage.oom_killed_at, killed_at)))
    # A kill tells what is too little. Only use can tell that a request is too much.
    lowers_despite_kill = recommended.oom_killed_at and (recommended.memory or 0) < memory_request
    if lowers_despite_kill and recommend(usage._replace(oom_killed_at=0)).memory is None:
        return recommended._replace(memory=None)
    return recommended


def _left_alone(
    workload: Found, surroundings: Surroundings, recommended: Mapping[str, Recommendation]
) -> dict[str, _LeftAlone]:
    claims, foreign = surroundings.claims_on(workload), injected(workload)

    def reasons(container: str) -> _LeftAlone:
        if claims.vpa:
            return dict.fromkeys(
                RESOURCE_NAMES, f"the VerticalPodAutoscaler {claims.vpa} manages the workload"
            )
        if container in foreign:
            return dict.fromkeys(RESOURCE_NAMES, "it is not in the template. Size it where it is injected")
        return claims.left_alone(container)

    return {name: reasons(name) for name in recommended}


def _targets(recommended: Recommendation, left_alone: _LeftAlone) -> dict[str, int]:
    needs = ((resource, getattr(recommended, resource)) for resource in RESOURCE_NAMES)
    return {resource: need for resource, need in needs if need is not None and resource not in left_alone}


def _container(
    name: str, recommended: Recommendation, before: Draft, fitted: Fit, left_alone: _LeftAlone
) -> ContainerReport:
    after = Draft(fitted.spec)

    def size(resource: ResourceName) -> Size:
        return Size(
            request=before.amount(name, "requests", resource) or None,
            limit=before.amount(name, "limits", resource) or None,
            recommended=getattr(recommended, resource),
            new_request=after.amount(name, "requests", resource) or None,
            new_limit=after.amount(name, "limits", resource) or None,
            left_alone=left_alone.get(resource, ""),
        )

    notes = [note.text for note in fitted.notes if note.container == name]
    if killed_at := recommended.oom_killed_at:
        notes.insert(0, f"OOM-killed at {quantity('memory', killed_at)}")
    sizes = {resource: size(resource) for resource in RESOURCE_NAMES}
    return ContainerReport(name, sizes, recommended.history_seconds, killed_at, notes)


def _stale(workload: Found, usage: Mapping[str, Usage] | TrimtabError) -> Iterator[str]:
    if isinstance(usage, TrimtabError) or not workload.live_pods:
        return
    if not any(each.is_recent for each in usage.values()) and any(
        recommend(each).cpu for each in usage.values()
    ):
        yield "Prometheus has no sample of it from the last hour. Check the scrape before you apply this"


def _held_up(
    containers: Sequence[ContainerReport], bookings: Mapping[ResourceName, Booking]
) -> Iterator[str]:
    held = [
        f"{quantity(resource, pod.afterwards)} {spoken(resource)}"
        for resource, pod in bookings.items()
        if pod.saved < sum(each.sizes[resource].saved for each in containers) > 0
    ]
    if held:
        yield f"an init container keeps each pod at {' and '.join(held)}, so the total saves less than this"


def _notes(workload: Found, fitted: Fit, sizer: str | None, *, is_patched: bool) -> Iterator[str]:
    for note in fitted.notes:
        if not note.container:
            is_class = note.text.endswith("BestEffort")
            yield note.text + (". Ask for that with --qos Burstable" if is_class else "")
    if sizer:
        yield f"the Sizer {sizer} sets its pods' requests, whatever the template says"
    if is_patched or not fitted.changes:
        return
    if workload.owner:
        owner = f"{workload.owner.kind} {workload.owner.name}"
        yield f"no patch: {owner} owns it and would undo one. Set the sizes there"
    elif workload.template:
        yield "no patch: the template has these sizes already, and its newest pod does not"
    else:
        yield "no patch: it is known only by its pods. Set the sizes where they are made"
