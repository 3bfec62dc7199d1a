"""A decision, as a Sizer's status. Pure."""

from collections.abc import Iterator, Sequence

from trimtab_core.kube.pods import parse_amounts
from trimtab_core.words import counted
from trimtab_scaler.fitting.draft import quantity
from trimtab_scaler.fitting.objects import SizedPod
from trimtab_scaler.resources.conditions import Finding, fit_message, stamp
from trimtab_scaler.resources.sizer import (
    ANY_CONTAINER,
    FOR_LIMITS,
    FOR_REQUESTS,
    ContainerSizeStatus,
    SizeChange,
    SizerStatus,
    SizingMode,
)
from trimtab_scaler.sizing import changes
from trimtab_scaler.sizing.aiming import APPLYING
from trimtab_scaler.sizing.decide import Decision, Situation

ADMITTING = "Admitting"
PROGRESSING = "Progressing"


def newest(pods: Sequence[SizedPod]) -> SizedPod | None:
    """A live one if there is any."""
    return max(pods, key=lambda pod: (pod.is_alive, pod.metadata.seniority), default=None)


def status_of(
    situation: Situation, decision: Decision, done: Sequence[SizeChange], now: float
) -> SizerStatus:
    """`done` are the resizes since the last write. An eviction is recorded before it is made."""
    seen, aim, successor = situation.seen, situation.aim, situation.successor
    saved = seen.saved
    record = [change for change in saved.changes if change != decision.lapsed] + list(done)
    if changes.is_new_target(saved, aim.wish, successor):
        record.append(changes.recommended(aim.wish, now))
    record += [changes.evicted(step.pod, step.why, now) for step in decision.steps if step.resize is None]
    findings = list(_findings(situation, decision))
    state, summary = _headline(situation, findings)
    summary += _unmatched_entries(situation)
    return SizerStatus(
        observed_generation=seen.generation,
        reference=seen.reference,
        state=state,
        summary=fit_message(summary),
        containers=tuple(_containers(situation)),
        sized_for=FOR_LIMITS if aim.wish.suits_limits else FOR_REQUESTS,
        qos_class=successor.qos_before if successor else saved.qos_class,
        target_qos_class=successor.qos_after if successor else saved.target_qos_class,
        pods=len(situation.pods),
        sized_pods=sum(each.is_sized for each in situation.pods),
        changes=changes.trimmed(record),
        conditions=stamp(findings, saved.conditions, seen.generation, now),
    )


def set_aside(saved: SizerStatus, generation: int, problem: str, now: float) -> SizerStatus:
    """For a spec that cannot be read. What has been learned is kept."""
    finding = Finding(APPLYING, False, "InvalidSpec", problem)
    return saved.model_copy(
        update={
            "observed_generation": generation,
            "state": finding.reason,
            "summary": fit_message(problem),
            "conditions": stamp([finding], saved.conditions, generation, now),
        }
    )


def _containers(situation: Situation) -> Iterator[ContainerSizeStatus]:
    wish, successor, pod = situation.aim.wish, situation.successor, newest(situation.seen.pods)
    saved = {each.name: each.present for each in situation.seen.saved.containers}
    in_force = pod.in_force if pod else {}
    for name, recommended in situation.aim.recommendations.items():
        present = changes.quantities(parse_amounts(in_force[name].requests) if name in in_force else {})
        notes = successor.notes if successor else wish.notes
        yield ContainerSizeStatus(
            name=name,
            present=present if pod else saved[name],
            recommended=changes.quantities({"cpu": recommended.cpu, "memory": recommended.memory}),
            target=changes.quantities(wish.targets.get(name, {})),
            history_seconds=recommended.history_seconds,
            oom_killed_at=quantity("memory", recommended.oom_killed_at)
            if recommended.oom_killed_at
            else None,
            note=fit_message("; ".join(note.text for note in notes if note.container in ("", name))),
        )


def _findings(situation: Situation, decision: Decision) -> Iterator[Finding]:
    aim = situation.aim
    yield aim.recommending
    yield aim.applying
    if not aim.applying.holds:
        return
    if doubt := decision.admission_doubt:
        yield Finding(ADMITTING, False, "NoWebhook" if situation.admission_fault else "PodNotSized", doubt)
    else:
        yield Finding(ADMITTING, True, "WebhookRegistered", "the webhook is registered")
    if situation.seen.spec.mode is SizingMode.IN_PLACE:
        yield _progress(situation, decision)


def _progress(situation: Situation, decision: Decision) -> Finding:
    lacking = sum(not each.is_sized for each in situation.pods)
    if decision.halt and lacking:
        return Finding(PROGRESSING, False, "Halted", f"{decision.halt}, so the rest wait")
    if decision.steps or decision.under_way or lacking > len(decision.holds):
        stage = f"{counted(lacking, 'pod')} to go, towards" if lacking else "the last pods are settling at"
        message = f"{stage} {changes.target_in_words(situation.aim.wish)}"
        return Finding(PROGRESSING, True, "Resizing", message)
    if decision.holds:
        name, why = min(decision.holds.items())
        others = len(decision.holds) - 1
        who = f"the pod {name} (and {others} more)" if others else f"the pod {name}"
        return Finding(PROGRESSING, False, "Held", f"{who} lacks the target: {why}")
    return Finding(PROGRESSING, True, "Sized", f"every pod has {changes.target_in_words(situation.aim.wish)}")


def _unmatched_entries(situation: Situation) -> str:
    """A misspelt name would leave its container unbounded in silence."""
    known = situation.aim.recommendations
    unknown = [p.name for p in situation.seen.spec.containers if p.name not in (*known, ANY_CONTAINER)]
    if not (known and unknown):
        return ""
    return f". spec.containers names {', '.join(unknown)}, but its pods run only {', '.join(known)}"


def _headline(situation: Situation, findings: Sequence[Finding]) -> tuple[str, str]:
    aim, mode = situation.aim, situation.seen.spec.mode
    if not aim.applying.holds and aim.applying.reason != mode:
        return aim.applying.reason, aim.applying.message
    if not aim.recommending.holds:
        return aim.recommending.reason, aim.recommending.message
    target = changes.target_in_words(aim.wish) or "; ".join(map(str, aim.wish.notes))
    if mode is SizingMode.RECOMMEND:
        return "Recommending", target
    last = findings[-1]
    if mode is SizingMode.INITIAL and last.holds:
        return "Applying", f"new pods get {target}"
    return last.reason, last.message
