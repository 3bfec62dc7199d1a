"""Text that must keep to a pattern. The schema gets the pattern, and people get words."""

from typing import Annotated, Any

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from trimtab_core.documents.wording import shown


def form(pattern: str, what: str, fix: str, *, may_be_secret: bool = False) -> tuple[Any, WrapValidator]:
    """For `Annotated[str, *form(...)]`, after any other constraint."""

    def check(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError as error:
            if error.errors()[0]["type"] != "string_pattern_mismatch":
                raise
        raise ValueError(f"{'this' if may_be_secret else shown(value)} is not {what}. {fix}")

    return Field(pattern=pattern), WrapValidator(check)


_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_SUBDOMAIN = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"
_ENDS = "with a letter or digit at each end"
_AS_LABEL = f"Use up to 63 lower-case letters, digits and -, {_ENDS}"
_AS_SUBDOMAIN = "a Kubernetes name", f"Use up to 253 lower-case letters, digits, - and ., {_ENDS}"

ObjectName = Annotated[str, *form(f"^{_SUBDOMAIN}$", *_AS_SUBDOMAIN)]

# These may be empty, which stands for none.
OptionalObjectName = Annotated[str, *form(f"^({_SUBDOMAIN})?$", *_AS_SUBDOMAIN)]
NamespaceName = Annotated[str, *form(f"^({_LABEL})?$", "a namespace's name", _AS_LABEL)]
ServiceName = Annotated[
    str, *form(f"^({_LABEL})?$", "a Service's name", f"Give the name alone, with no namespace. {_AS_LABEL}")
]
RoleName = Annotated[
    str,
    *form(r"^([A-Za-z0-9][-A-Za-z0-9.:_]*)?$", "a ClusterRole's name", "Use letters, digits and any of -.:_"),
]
