"""The protocol's calls. Machines are made and deleted by name, and a group's size is never written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import NAMESPACE_URL, uuid4, uuid5

from trimtab_core.clock import Clock
from trimtab_core.errors import shorten
from trimtab_scaler.providers.gce import holds
from trimtab_scaler.providers.gce.api import Api
from trimtab_scaler.providers.gce.discovery import Pools, groups_by_prefix
from trimtab_scaler.providers.gce.machines import instance_of, provider_id, state_of
from trimtab_scaler.providers.gce.messages import InstancePage, ManagedInstance, Manager, Operation
from trimtab_scaler.providers.gce.names import Group, machine_names, parse_id
from trimtab_scaler.providers.gce.settings import Settings
from trimtab_scaler.providers.gce.templates import Blueprint, Blueprints, Recipe
from trimtab_scaler.providers.protocol import GroupState, InstanceState, ProviderError, Refused, Throttled

BATCH = 1000
"""The most machines that one request may name."""


@dataclass(frozen=True, slots=True)
class _Setup:
    manager: Manager
    recipe: Recipe
    blueprint: Blueprint
    rival: str
    upgrade: str
    retirement: str


class GceProvider:
    def __init__(self, settings: Settings, compute: Api, container: Api, clock: Clock) -> None:
        self._settings = settings
        self._compute = compute
        self._pools = Pools(settings, container, clock)
        self._blueprints = Blueprints(compute, clock)
        self._reported: dict[Group, Mapping[str, InstanceState]] = {}
        """What `describe` last said of each machine."""
        self._unsettled: dict[Group, tuple[Sequence[str], str]] = {}
        """The machines and the request id of a deletion whose end was not seen."""

    async def discover(self) -> Sequence[str]:
        groups = {*await self._pools.recent(), *await groups_by_prefix(self._settings, self._compute)}
        return sorted(group.id for group in groups)

    async def describe(self, group: str) -> GroupState:
        target = parse_id(group)
        # Machines first: an update's surge is then never seen without the update.
        machines = await self._machines(target)
        setup = await self._setup(target, before_change=False)
        before = self._reported.get(target, {})
        instances = [
            instance_of(machine, id_, setup.recipe, has_run=before.get(id_) is InstanceState.RUNNING)
            for id_, machine in machines.items()
        ]
        self._reported[target] = {instance.id: instance.state for instance in instances}
        manager, bounds = setup.manager, self._settings.prefix_of(target.name)
        return GroupState(
            # Stopped and suspended machines are listed, but have targets of their own.
            target_size=manager.target_size + manager.target_stopped_size + manager.target_suspended_size,
            instances=instances,
            template=setup.blueprint.template,
            min_size=bounds.min_size if bounds else None,
            max_size=bounds.max_size if bounds else None,
            capacity_type=setup.blueprint.capacity_type,
            upgrade=setup.upgrade,
            rival=setup.rival,
            options=setup.blueprint.options,
        )

    async def grow(self, group: str, *, from_size: int, count: int, token: str) -> None:
        target = parse_id(group)
        listed = {machine.name for machine in (await self._machines(target)).values()}
        setup = await self._setup(target, before_change=True)
        names = machine_names(setup.manager.base_instance_name, token, count)
        for start in range(0, count, BATCH):
            # The names stop a repeat that comes late, and the request's id one that the listing lags behind.
            missing = [name for name in names[start : start + BATCH] if name not in listed]
            if not missing:
                continue
            if reason := setup.rival or setup.retirement:
                raise Refused(reason)
            operation = await self._compute.change(
                target,
                "createInstances",
                {"instances": [{"name": name} for name in missing]},
                requestId=str(uuid5(NAMESPACE_URL, f"{target.id}/{token}/{start}")),
            )
            if operation.error:
                # Whatever the cause, a repeat would only be shown this operation again.
                raise Refused(_explain(operation))

    async def delete(self, group: str, instances: Sequence[str]) -> None:
        target = parse_id(group)
        named = {id_.lower() for id_ in instances}
        reported = self._reported.get(target, {})
        doomed = {
            id_: machine
            for id_, machine in (await self._staying(target)).items()
            if id_ in named
            # One that was named for failing, and has started since, may be about to take pods.
            and (reported.get(id_) is not InstanceState.FAILED or _is(machine, InstanceState.FAILED))
        }
        if not doomed:
            return
        setup = await self._setup(target, before_change=True)
        try:
            # An update's surge is not counted in the target. Deleting it would still lower the target, and
            # the group would then end a machine of its own choosing.
            if reason := setup.rival or setup.upgrade:
                raise Refused(reason)
            await self._delete(target, list(doomed.values()))
        except Refused as refusal:
            if named <= (await self._staying(target)).keys():
                raise
            raise ProviderError(f"only some of the machines are being deleted: {refusal}") from None

    async def cancel(self, group: str, count: int) -> None:
        """There is nothing to withdraw: a group lists each machine by name from when it is asked for."""

    async def _delete(self, group: Group, machines: Sequence[ManagedInstance]) -> None:
        # A queued machine goes by its name alone, and one request cannot mix names with URLs.
        urls = [machine.instance for machine in machines if machine.instance]
        names = [machine.name for machine in machines if not machine.instance]
        for batch in (kind[at : at + BATCH] for kind in (urls, names) for at in range(0, len(kind), BATCH)):
            # Google answers a known id with its first operation, so a try after a failure needs a new one.
            last, request_id = self._unsettled.get(group, ((), ""))
            if last != batch:
                request_id = str(uuid4())
                self._unsettled[group] = batch, request_id
            body = {"instances": batch, "skipInstancesOnValidationError": True}
            operation = await self._compute.change(group, "deleteInstances", body, requestId=request_id)
            self._unsettled.pop(group, None)
            if operation.error is None:
                continue
            if any("RATE" in cause.code.split("_") for cause in operation.error.errors):
                raise Throttled(_explain(operation))
            is_final = 400 <= operation.http_error_status_code < 500
            raise (Refused if is_final else ProviderError)(_explain(operation))

    async def _machines(self, group: Group) -> dict[str, ManagedInstance]:
        pages = await self._compute.pages("POST", f"{group.id}/listManagedInstances", InstancePage)
        return {provider_id(machine, group): machine for page in pages for machine in page.managed_instances}

    async def _staying(self, group: Group) -> dict[str, ManagedInstance]:
        machines = await self._machines(group)
        return {id_: machine for id_, machine in machines.items() if not _is(machine, InstanceState.DELETING)}

    async def _setup(self, group: Group, *, before_change: bool) -> _Setup:
        manager = await self._compute.get(group.id, Manager)
        pool = (await (self._pools.fresh() if before_change else self._pools.recent())).get(group)
        recipe = Recipe.of(group, manager, (pool.max_pods_constraint.max_pods_per_node if pool else 0) or 110)
        blueprint = await self._blueprints.of(recipe)
        return _Setup(
            manager,
            recipe,
            blueprint,
            holds.rival(group, manager, pool, blueprint.template),
            holds.upgrade(manager, pool),
            holds.retirement(group, pool),
        )


def _is(machine: ManagedInstance, state: InstanceState) -> bool:
    return state_of(machine, has_run=False) is state


def _explain(operation: Operation) -> str:
    return f"{shorten(str(operation.error), 500)} ({operation.name})"
