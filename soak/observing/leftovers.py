"""What a quiet cluster should not have: trimtab's taints, and machines that are paid for and not used."""

from collections.abc import Mapping

from trimtab.sandbox.cluster import Sandbox


async def leftovers(sandbox: Sandbox, min_sizes: Mapping[str, int]) -> list[str]:
    nodes = {node["metadata"]["name"]: node for node in await sandbox.admin.items("nodes")}
    busy = {pod["spec"].get("nodeName") for pod in await sandbox.admin.items("pods")}
    found = [
        f"the node {name} is left with the taint {taint['key']}"
        for name, node in nodes.items()
        for taint in node["spec"].get("taints", ())
        if taint["key"].startswith("trimtab.dev/")
    ]
    for name, group in sandbox.cloud.groups.items():
        if group.owed:
            found.append(f"the group {name} is left with {group.owed} machines on order")
        for machine in group.machines:
            if machine.name not in nodes:
                found.append(f"the machine {machine.name} is left {machine.state.value}, with no Node")
            elif machine.name not in busy and group.target_size > min_sizes.get(name, 0):
                found.append(f"the machine {machine.name} is left running, with no pod")
    return found
