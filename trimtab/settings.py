"""The file behind `--settings`. Every key is optional."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from trimtab_core.documents import Duration, Model, load_one, validate

_AtLeastASecond = Annotated[Duration, Field(ge=1)]


class PrometheusSettings(Model):
    timeout: Annotated[Duration, Field(gt=0)] = 10
    concurrency: int = Field(16, ge=1)


class RuleSettings(Model):
    rate_window: _AtLeastASecond = 120
    relist_interval: _AtLeastASecond = 60
    max_series_age: _AtLeastASecond = 600


class LeaderElectionSettings(Model):
    namespace: str = ""
    lease_duration: Annotated[Duration, Field(ge=3)] = 15


class ReplicaSettings(Model):
    tolerance: float = Field(0.1, ge=0)
    scale_down_window: Duration = 300
    step: Duration = 15
    cpu_initialization_period: Duration = 300
    initial_readiness_delay: Duration = 30
    status_refresh: Duration = 30


class NodeSettings(Model):
    providers: dict[str, dict[str, Any] | None] = {}
    unneeded_time: Duration = 600
    provision_time: _AtLeastASecond = 900
    back_off: Duration = 300


class Settings(Model):
    prometheus: PrometheusSettings = PrometheusSettings()
    rules: RuleSettings = RuleSettings()
    leader_election: LeaderElectionSettings = LeaderElectionSettings()
    replicas: ReplicaSettings = ReplicaSettings()
    nodes: NodeSettings = NodeSettings()


def load_settings(path: Path | None) -> Settings:
    return validate(load_one(path), Settings) if path else Settings()
