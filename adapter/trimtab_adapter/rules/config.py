"""prometheus-adapter's configuration file, as people write it."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from trimtab_adapter.rules.labels import LabelTemplate
from trimtab_adapter.rules.query import QueryTemplate
from trimtab_core.documents import Duration, Excerpt, Model
from trimtab_core.patterns import compile_pattern


def _compiles_with(compile_text: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        if text:
            compile_text(text)
        return text

    return AfterValidator(check)


Pattern = Annotated[str, _compiles_with(compile_pattern)]
Query = Annotated[str, _compiles_with(QueryTemplate)]


class SeriesFilter(Model):
    is_: Pattern = Field("", alias="is")
    is_not: Pattern = ""

    @model_validator(mode="after")
    def _one_pattern(self) -> Self:
        if bool(self.is_) == bool(self.is_not):
            raise ValueError("a filter takes exactly one of `is` and `isNot`. Make two entries to use both")
        return self


class GroupResource(Model):
    group: str = ""
    resource: str


class ResourceMapping(Model):
    template: Annotated[str, _compiles_with(LabelTemplate)] = ""
    overrides: dict[str, GroupResource] = {}
    namespaced: bool = True


class NameMapping(Model):
    matches: Pattern = ""
    as_: str = Field("", alias="as", max_length=1024)

    @model_validator(mode="after")
    def _name_is_clear(self) -> Self:
        if not self.as_ and compile_pattern(self.matches).groups > 1:
            raise ValueError("`matches` has several groups, so say how to join them, such as as: ${1}_${2}")
        return self


class RuleConfig(Model):
    series_query: str
    series_filters: tuple[SeriesFilter, ...] = Field((), max_length=256)
    resources: ResourceMapping = ResourceMapping()
    name: NameMapping = NameMapping()
    metrics_query: Query = ""


class UsageConfig(Model):
    container_query: Query = ""
    node_query: Query = ""
    resources: ResourceMapping = ResourceMapping()
    container_label: str = ""


class ResourceRulesConfig(Model):
    cpu: UsageConfig
    memory: UsageConfig
    window: Duration = 0.0


class ChartValues(Excerpt):
    rules: Any = None


class FileSections(Model):
    """Each entry is checked on its own, so that one's fault hides no other's."""

    rules: tuple[Any, ...] = ()
    external_rules: tuple[Any, ...] = ()
    resource_rules: Any = None


class ChartSections(Model):
    """The Helm chart's `rules` value."""

    default: bool = True
    custom: tuple[Any, ...] = ()
    external: tuple[Any, ...] = ()
    resource: Any = None
    existing: str = ""
